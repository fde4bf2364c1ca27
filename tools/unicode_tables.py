"""Write frontend/unicode_tables.h, the letters and digits of names: unicode_tables.py > frontend/unicode_tables.h"""

import sys
import textwrap
import unicodedata


def table(name: str, category: str) -> str:
    inside = [unicodedata.category(chr(c)).startswith(category) for c in range(sys.maxunicode + 1)]
    bounds = [f"0x{c:X}," for c in range(1, len(inside)) if inside[c] != inside[c - 1]]
    rows = textwrap.fill(" ".join(bounds), 120, initial_indent="    ", subsequent_indent="    ")
    return f"inline constexpr uint32_t {name}[] = {{\n{rows}\n}};"


if __name__ == "__main__":
    print(f"""// Written by tools/unicode_tables.py from Unicode {unicodedata.unidata_version}.
#pragma once

#include <cstdint>

namespace opc::syntax {{

// The categories L and Nd. Each pair of numbers is a range, its end excluded.
// clang-format off
{table("kLetterBounds", "L")}
{table("kDigitBounds", "Nd")}
// clang-format on

}}  // namespace opc::syntax""")
