"""The instruction sets that this processor runs, by the names of $OPC_ISA. As a script, it prints them."""

from pathlib import Path

FLAGS = set(Path("/proc/cpuinfo").read_text().split())
AVX2 = {"avx2", "fma", "bmi1", "bmi2"}
NEEDS = {"baseline": set(), "avx2": AVX2, "avx512": AVX2 | {"avx512f", "avx512vl", "avx512bw", "avx512dq"}}
SUPPORTED = [isa for isa, needs in NEEDS.items() if needs <= FLAGS]

if __name__ == "__main__":
    print(*SUPPORTED)
