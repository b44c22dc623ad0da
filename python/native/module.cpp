// tilesmith._native: the C API for the package's own use. _native.pyi describes it.
#include <nanobind/nanobind.h>
#include <nanobind/stl/array.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include <memory>
#include <stdexcept>
#include <type_traits>

#include "python/native/call.hpp"
#include "python/native/names.hpp"
#include "python/native/quantise.hpp"
#include "python/native/routing.hpp"
#include "python/native/status.hpp"

namespace tilesmith::python {
namespace {

namespace nb = nanobind;
using namespace nb::literals;

/// Those of `tilesmith.Problem`: `visit(name, member, a value of its type in the library)`.
template <typename C, typename Visit>
void visit_fields(C& call, const Visit& visit) {
  cache::visit_api_fields(
      [&]<typename T>(const char* name, auto& member, const T& usual) {
        if constexpr (std::is_pointer_v<T>) {
          visit(name, call.function, usual);
        } else if (name != std::string_view("device_scalars")) {
          visit(name, member, usual);
        }
      },
      call.problem, jit::kDefaultProblem);
}

nb::dict fields_of(const Call& call) {
  nb::dict fields;
  visit_fields(call, [&]<typename T>(const char* name, const auto& member, const T&) {
    if constexpr (jit::Named<T>) {
      const auto index = member - cache::kFirstConstant<T>;
      fields[name] = index < 0 ? nb::none() : nb::cast(names_of(jit::ChoiceIn<T>{}).at(index));
    } else if constexpr (std::is_same_v<T, bool>) {
      fields[name] = member != 0;
    } else {
      fields[name] = member;
    }
  });
  return fields;
}

Call call_from(const nb::dict& fields) {
  Call call;
  call.problem = tilesmith_problem_init(0, 0, 0, TILESMITH_F32);
  const auto read = [&](const char* name, auto& field) {
    if (!nb::try_cast(fields[name], field)) {
      throw std::invalid_argument(std::string(name) + " has the wrong type or is out of range");
    }
  };
  visit_fields(call, [&]<typename T>(const char* name, auto& member, const T&) {
    if constexpr (jit::Named<T>) {
      if (!std::is_enum_v<T> && fields[name].is_none()) return;
      std::string text;
      read(name, text);
      member = constant_named<T>(text, name);
    } else if constexpr (std::is_same_v<T, bool>) {
      member = nb::int_(nb::object(fields[name])).not_equal(nb::int_(0));
    } else {
      read(name, member);
    }
  });
  return call;
}

nb::dict addresses_of(const Call& call) {
  const tilesmith_operands& x = call.operands;
  nb::dict addresses;
  for (const auto& [name, pointer] : {std::pair{"a", x.a},
                                      {"b", x.b},
                                      {"c", x.c},
                                      {"d", x.d},
                                      {"bias", x.bias},
                                      {"scale_a", x.scale_a},
                                      {"scale_b", x.scale_b},
                                      {"zero_b", x.zero_b},
                                      {"offsets", x.offsets},
                                      {"a_indices", x.a_indices},
                                      {"scale_d", x.scale_d}}) {
    addresses[name] = reinterpret_cast<std::uintptr_t>(pointer);
  }
  return addresses;
}

/// Never closed: a CUDA graph may replay its kernels at any later time, and at exit the driver
/// may be gone.
struct Handle {
  explicit Handle(const std::optional<std::string>& directory) {
    check(tilesmith_open(directory ? directory->c_str() : nullptr, &handle));
  }
  tilesmith_handle* handle = nullptr;
};

/// One call, ready to launch. The handle keeps the costly part, so making it again is a look-up.
struct Plan {
  std::unique_ptr<tilesmith_plan, decltype(&tilesmith_plan_destroy)> plan;
  tilesmith_handle* handle;
  tilesmith_problem problem;  ///< Its function is the Call's, which Python keeps alive.
  tilesmith_operands operands;
  tilesmith_info info;
};

tilesmith_problem problem_of(const Call& call) {
  if (!call.on_gpu) throw std::invalid_argument("the arrays are not on a CUDA device");
  tilesmith_problem problem = call.problem;
  if (!call.function.empty()) problem.function = call.function.c_str();
  return problem;
}

std::tuple<const char*, double, double> look_up(const Handle& handle, const Call& call) {
  const tilesmith_problem problem = problem_of(call);
  tilesmith_info info = tilesmith_info_init();
  check(tilesmith_look_up(handle.handle, &problem, &info));
  return {tilesmith_match_name(info.match), info.time_us, info.vendor_us};
}

Plan plan_for(const Handle& handle, const Call& call) {
  const tilesmith_problem problem = problem_of(call);
  tilesmith_plan* made = nullptr;
  check(tilesmith_plan_create(handle.handle, &problem, &made));
  Plan plan{
      {made, tilesmith_plan_destroy}, handle.handle, problem, call.operands, tilesmith_info_init()};
  check(tilesmith_plan_info(made, &plan.info));
  return plan;
}

// NOLINTBEGIN(performance-no-int-to-ptr): Python passes addresses as numbers.
void launch(const Plan& plan, std::uintptr_t out, std::uintptr_t workspace, std::uintptr_t stream,
            bool early_start) {
  tilesmith_operands operands = plan.operands;
  operands.d = reinterpret_cast<void*>(out);
  operands.workspace = reinterpret_cast<void*>(workspace);
  operands.workspace_bytes = plan.info.workspace_bytes;
  if (early_start) operands.flags |= TILESMITH_EARLY_START;
  auto* const queue = reinterpret_cast<tilesmith_stream>(stream);
  // Unlike the plan, the handle can turn to another kernel if it cannot allocate the workspace.
  const bool managed = workspace == 0 && plan.info.workspace_bytes > 0;
  check(managed ? tilesmith_gemm(plan.handle, &plan.problem, &operands, queue)
                : tilesmith_plan_launch(plan.plan.get(), &operands, queue));
}
// NOLINTEND(performance-no-int-to-ptr)

void bind_call(nb::module_& module) {
  const auto init = [](Call* self, Array a, Array b, Array out, Array c, Array bias, Array scale_a,
                       Array scale_b, double alpha, double beta, std::string_view activation,
                       std::string_view function, std::string_view out_dtype, bool tf32,
                       const std::optional<Descriptor>& weight, Array zero_b, Array offsets,
                       Array a_indices, Array scale_d, std::string_view gate, bool interleaved) {
    new (self) Call(call_of({std::move(a),
                             std::move(b),
                             std::move(out),
                             std::move(c),
                             std::move(bias),
                             std::move(scale_a),
                             std::move(scale_b),
                             alpha,
                             beta,
                             activation,
                             function,
                             out_dtype,
                             tf32,
                             weight,
                             std::move(zero_b),
                             std::move(offsets),
                             std::move(a_indices),
                             std::move(scale_d),
                             gate,
                             interleaved}));
  };
  nb::class_<Call>(module, "Call")
      .def("__init__", init, "a"_a, "b"_a, "out"_a.none(), "c"_a.none(), "bias"_a.none(),
           "scale_a"_a.none(), "scale_b"_a.none(), "alpha"_a, "beta"_a, "activation"_a,
           "function"_a, "out_dtype"_a, "tf32"_a, "weight"_a = nb::none(), "zero_b"_a = nb::none(),
           "offsets"_a = nb::none(), "a_indices"_a = nb::none(), "scale_d"_a = nb::none(),
           "gate"_a = "none", "interleaved"_a = false)
      .def_static("from_fields", call_from, "fields"_a)
      .def("make_invariant", [](Call& call) { call.problem.invariant = 1; })
      .def("emulate_f32",
           [](Call& call) {
             if (call.problem.dtype == TILESMITH_F32) call.problem.dtype = TILESMITH_F32_EMULATED;
           })
      .def("fields", fields_of)
      .def("addresses", addresses_of)
      .def_ro("shape", &Call::shape)
      .def_prop_ro("out_dtype", [](const Call& call) { return type_name(call.problem.out_dtype); });
}

void bind_plan(nb::module_& module) {
  // Planning may compile, and a launch may wait for room in the stream's queue.
  const nb::call_guard<nb::gil_scoped_release> unlocked;
  nb::class_<Plan>(module, "Plan")
      .def("launch", launch, "out"_a, "workspace"_a, "stream"_a, "early_start"_a, unlocked)
      .def_prop_ro("match", [](const Plan& x) { return tilesmith_match_name(x.info.match); })
      .def_prop_ro("shipped", [](const Plan& x) { return x.info.shipped != 0; })
      .def_prop_ro("strategy", [](const Plan& x) { return x.info.strategy; })
      .def_prop_ro("config", [](const Plan& x) { return x.info.config; })
      .def_prop_ro("warning", [](const Plan& x) { return x.info.warning; })
      .def_prop_ro("workspace_bytes", [](const Plan& x) { return x.info.workspace_bytes; })
      .def_prop_ro("time_us", [](const Plan& x) { return x.info.time_us; })
      .def_prop_ro("vendor_us", [](const Plan& x) { return x.info.vendor_us; });
  nb::class_<Handle>(module, "Handle")
      .def(nb::init<const std::optional<std::string>&>(), "directory"_a.none())
      .def("look_up", look_up, "call"_a, unlocked)
      .def("plan", plan_for, "call"_a, unlocked, nb::keep_alive<0, 2>());
}

void bind_quantise(nb::module_& module) {
  const nb::call_guard<nb::gil_scoped_release> unlocked;
  module.def("packed_bytes", packed_bytes, "descriptor"_a)
      .def("pack", pack, "descriptor"_a, "checkpoint"_a, "packed"_a, "stream"_a, unlocked)
      .def("unpack", unpack, "descriptor"_a, "packed"_a, "checkpoint"_a, "stream"_a, unlocked)
      .def("gather", gather, "descriptor"_a, "permutation"_a, "a"_a, "gathered"_a, "stream"_a,
           unlocked)
      .def("quantise", quantise, "a"_a, "codes"_a, "scales"_a, "stream"_a, unlocked);
  nb::dict formats;
  for (const auto& [name, constant] : {std::pair{"plain", TILESMITH_PLAIN},
                                       {"gptq", TILESMITH_GPTQ},
                                       {"gptq_v2", TILESMITH_GPTQ_V2},
                                       {"awq", TILESMITH_AWQ},
                                       {"compressed_tensors", TILESMITH_COMPRESSED_TENSORS},
                                       {"mxfp4", TILESMITH_MXFP4}}) {
    formats[name] = static_cast<int>(constant);
  }
  module.attr("WEIGHT_FORMATS") = formats;
  module.attr("SCALES") = nb::cast(jit::kScaleNames);
}

void bind_routing(nb::module_& module) {
  const nb::call_guard<nb::gil_scoped_release> unlocked;
  module
      .def("sort_tokens", sort_tokens, "choices"_a, "weights"_a, "experts"_a, "results"_a,
           "stream"_a, unlocked)
      .def("combine_rows", combine_rows, "rows"_a, "places"_a, "sums"_a, "stream"_a, unlocked);
}

}  // namespace

NB_MODULE(_native, module) {  // NOLINT(performance-unnecessary-value-param)
  // PyTorch's registry of operators keeps the package's objects past the interpreter's end.
  nb::set_leak_warnings(false);
  const nb::exception<Error> error(module, "Error", PyExc_RuntimeError);
  const nb::exception<NoGpuError> no_gpu_error(module, "NoGpuError", error);
  module.def("version", tilesmith_version);
  nb::dict types;
  for (const jit::TypeInfo& type : jit::kTypes)
    types[nb::cast(type.name)] = nb::make_tuple(type.array_name, name_of(type.result));
  module.attr("TYPES") = types;
  bind_call(module);
  bind_plan(module);
  bind_quantise(module);
  bind_routing(module);
}

}  // namespace tilesmith::python
