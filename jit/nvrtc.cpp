// NVRTC, loaded at run time: applications that only run cached kernels do not need it installed.
#include <cuda.h>
#include <dlfcn.h>
#include <fmt/core.h>
#include <nvrtc.h>

#include <cstdlib>
#include <filesystem>
#include <memory>

#include "jit/compiler.hpp"
#include "jit/error.hpp"

#define TILESMITH_NVRTC_FUNCTIONS(X) \
  X(nvrtcVersion)                    \
  X(nvrtcGetErrorString)             \
  X(nvrtcCreateProgram)              \
  X(nvrtcDestroyProgram)             \
  X(nvrtcCompileProgram)             \
  X(nvrtcGetProgramLogSize)          \
  X(nvrtcGetProgramLog)              \
  X(nvrtcGetCUBINSize)               \
  X(nvrtcGetCUBIN)

namespace tilesmith::jit {
namespace {

namespace fs = std::filesystem;

struct Nvrtc {
#define TILESMITH_DECLARE(name) decltype(&::name) name = nullptr;  // NOLINT(*-macro-parentheses)
  TILESMITH_NVRTC_FUNCTIONS(TILESMITH_DECLARE)

  std::string version;
  std::vector<std::string> options;  ///< Those that depend on this machine.
  bool found_headers = false;
};

fs::path cuda_home() {
  const char* home = std::getenv("CUDA_HOME");
  return home == nullptr ? "" : home;
}

void* open_library() {
  std::vector<fs::path> folders;
  if (const fs::path home = cuda_home(); !home.empty()) folders = {home / "lib64", home / "lib"};
  // The empty folder stands for the loader's own search.
  folders.insert(folders.end(), {"", TILESMITH_CUDA_LIBRARY_DIR, "/usr/local/cuda/lib64"});
  const std::string versioned = fmt::format("libnvrtc.so.{}", CUDA_VERSION / 1000);
  for (const fs::path& folder : folders) {
    for (const char* name : {versioned.c_str(), "libnvrtc.so"}) {
      if (void* library = dlopen((folder / name).c_str(), RTLD_NOW | RTLD_LOCAL)) return library;
    }
  }
  throw Error(fmt::format(
      "NVRTC ({}) was not found; install the CUDA Toolkit, or set CUDA_HOME to where it is",
      versioned));
}

template <typename Function>
void resolve(void* library, const char* symbol, Function& function) {
  function = reinterpret_cast<Function>(dlsym(library, symbol));
  if (function == nullptr) {
    throw Error(fmt::format("NVRTC is too old (it has no {}); install CUDA 12.2 or later", symbol));
  }
}

void add_headers(Nvrtc& api, const fs::path& library_folder) {
  std::vector<fs::path> folders{library_folder.parent_path() / "include",
                                TILESMITH_CUDA_INCLUDE_DIR};
  if (const fs::path home = cuda_home(); !home.empty())
    folders.insert(folders.begin(), home / "include");
  for (const fs::path& folder : folders) {
    std::error_code ignored;
    if (!fs::exists(folder / "cuda_fp16.h", ignored)) continue;
    api.options.push_back("--include-path=" + folder.string());
    api.options.push_back("--include-path=" + (folder / "cccl").string());
    api.found_headers = true;
    return;
  }
}

Nvrtc load_nvrtc() {
  void* library = open_library();
  Nvrtc api;
#define TILESMITH_RESOLVE(name) resolve(library, #name, api.name);
  TILESMITH_NVRTC_FUNCTIONS(TILESMITH_RESOLVE)
  int major = 0;
  int minor = 0;
  api.nvrtcVersion(&major, &minor);
  api.version = fmt::format("{}.{}", major, minor);

  Dl_info info{};
  dladdr(reinterpret_cast<void*>(api.nvrtcVersion), &info);
  std::error_code ignored;
  const fs::path folder = fs::canonical(info.dli_fname, ignored).parent_path();
  // NVRTC opens this by its bare name, which off the loader's path works only if it is loaded.
  dlopen((folder / ("libnvrtc-builtins.so." + api.version)).c_str(), RTLD_NOW | RTLD_LOCAL);
  add_headers(api, folder);
  // NVRTC's own cache would start the driver in every compiling process, and duplicate ours.
  if (std::pair(major, minor) >= std::pair(12, 9)) api.options.emplace_back("--no-cache");
  return api;
}

const Nvrtc& nvrtc() {
  static const Nvrtc api = load_nvrtc();
  return api;
}

void check(nvrtcResult result) {
  if (result != NVRTC_SUCCESS) throw CompileError(nvrtc().nvrtcGetErrorString(result));
}

std::string log_of(nvrtcProgram program) {
  std::size_t size = 0;
  check(nvrtc().nvrtcGetProgramLogSize(program, &size));
  std::string log(size, '\0');
  check(nvrtc().nvrtcGetProgramLog(program, log.data()));
  std::erase(log, '\0');
  return log;
}

}  // namespace

std::string nvrtc_version() { return nvrtc().version; }

Compiled compile(const CompileJob& job) {
  const Nvrtc& api = nvrtc();
  std::vector<const char*> names, texts, options;
  for (const auto& [name, text] : job.headers) {
    names.push_back(name.c_str());
    texts.push_back(text.c_str());
  }
  for (const auto* list : {&job.options, &api.options}) {
    for (const std::string& option : *list) options.push_back(option.c_str());
  }

  nvrtcProgram program = nullptr;
  check(api.nvrtcCreateProgram(&program, job.source.c_str(), job.name.c_str(),
                               static_cast<int>(names.size()), texts.data(), names.data()));
  const std::unique_ptr<nvrtcProgram, decltype(api.nvrtcDestroyProgram)> owner(
      &program, api.nvrtcDestroyProgram);
  const nvrtcResult result =
      api.nvrtcCompileProgram(program, static_cast<int>(options.size()), options.data());

  Compiled compiled{.image = {}, .log = log_of(program)};
  if (result != NVRTC_SUCCESS) {
    if (compiled.log.empty()) check(result);
    if (!api.found_headers)
      compiled.log += "\nThe CUDA Toolkit's headers were not found; set CUDA_HOME.";
    throw CompileError(compiled.log);
  }
  std::size_t size = 0;
  check(api.nvrtcGetCUBINSize(program, &size));
  compiled.image.resize(size);
  check(api.nvrtcGetCUBIN(program, compiled.image.data()));
  return compiled;
}

}  // namespace tilesmith::jit
