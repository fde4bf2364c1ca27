#pragma once

#include "driver/session.h"

namespace opc::driver {

// Reports the loops, scans and orders of a checked file for which no memory can be set aside, as `opc build` would.
void checkStorage(Session& session, FileId file, const check::Package& package);

}  // namespace opc::driver
