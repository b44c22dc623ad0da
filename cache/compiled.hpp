// Binaries of shipped winners and defaults, compiled once and kept in the cache's compiled/ folder.
#pragma once

#include <filesystem>

#include "jit/kernel.hpp"

namespace tilesmith::cache {

/// Gives the kernel its image. NVRTC is loaded only if the folder has no sound copy, and a folder
/// that cannot be written costs only the keeping. Throws jit::Error if it cannot be compiled.
jit::Kernel with_image(jit::Kernel kernel, const jit::Problem& problem, const jit::Device& device,
                       const std::filesystem::path& directory);

}  // namespace tilesmith::cache
