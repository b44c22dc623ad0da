// Ctrl-C and SIGTERM during a search.
#pragma once

namespace tilesmith::cli {

/// From now on the first signal only sets `interrupted`, and the second ends the process.
void catch_interrupts();

/// From now on the first signal ends the process.
void release_interrupts();

bool interrupted();

}  // namespace tilesmith::cli
