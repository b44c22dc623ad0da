// A user's function in small kernels of the tuner's own, apart from the templates. Needs no GPU.
#pragma once

#include <chrono>
#include <string>
#include <string_view>

#include "jit/base/limits.hpp"
#include "jit/problem/problem.hpp"

namespace tilesmith::tuner {

/// The binary of `kernel`, which can use `Input`, `Output`, `EpilogueValue` and `apply_function` of
/// the namespace `tilesmith`; the last changes nothing unless there is a function of one value. A
/// source is compiled once in a process. Throws jit::CompileError.
const std::string& compile_with_function(const jit::Problem& problem, std::string_view kernel,
                                         int arch);

/// The binary of `apply_to_all(EpilogueValue* values, long long count)`: in place, one a thread.
/// A function of two values finds the second ones after the first `count`.
const std::string& compile_function_alone(const jit::Problem& problem, int arch);

/// Throws jit::InputError, with the compiler's log, if the problem has a function that does not
/// compile for its types, or not in time. `name` stands for its file there. Does nothing where
/// there is no NVRTC.
void check_function(const jit::Problem& problem, const std::string& name = "function",
                    std::chrono::milliseconds time_limit = limits::kFunctionCompileTime);

}  // namespace tilesmith::tuner
