"""`tilesmith run` and `enable`, on programs that use a stand-in cuBLAS and a stand-in driver."""

import ctypes
import json
import os
import pty
import resource
import shutil
import signal
import subprocess
import sys
import time

import pytest

from tilesmith._command import PROGRAM

STAND_INS = PROGRAM.resolve().parent.parent / "tests" / "cache" / "cublas"
# Each `multiply` returns 1 if the call reached cuBLAS.
PRELUDE = f"""
import ctypes, os, signal, sys, time
ctypes.CDLL({str(STAND_INS / "libcuda.so.1")!r})
def load(version=13):
    return ctypes.CDLL({str(STAND_INS)!r} + f"/libstand_in_module_{{version}}.so").multiply
UNALIGNED = 1024, 1001, 1024
"""

pytestmark = pytest.mark.skipif(
    not (STAND_INS / "libcuda.so.1").exists(), reason="the stand-ins have not been built"
)


def python(code):
    return [sys.executable, "-c", PRELUDE + code]


class Run:
    def __init__(self, folder, program, *flags, **options):
        file = folder / "summary.json"
        words = [PROGRAM, "run", "--cache", folder / "cache", "--summary", file, *flags, "--"]
        done = subprocess.run(
            [*words, *program], capture_output=True, text=True, timeout=100, **options
        )
        self.status, self.out, self.err = done.returncode, done.stdout, done.stderr
        self.summary = json.loads(file.read_text()) if file.exists() else None


def test_the_programs_words_input_output_and_status_pass_through(tmp_path):
    script = 'cat; printf "[%s]" "$@"; exit 42'
    words = ["--json", "a b", "--", "--benchmark_filter", "", "$HOME"]
    run = Run(tmp_path, ["sh", "-c", script, "sh", *words], input="in")
    assert run.out == "in" + "".join(f"[{word}]" for word in words)
    assert run.status == 42
    assert run.err == "tilesmith: saw no GEMM call of cuBLAS.\n"
    assert run.summary["calls"] == 0


def test_a_program_runs_where_there_is_no_home(tmp_path):
    file = tmp_path / "summary.json"
    words = [PROGRAM, "run", "--summary", file, "--", "/bin/sh", "-c", "exit 42"]
    assert subprocess.run(words, env={}, timeout=100).returncode == 42
    assert json.loads(file.read_text())["calls"] == 0


def test_a_program_without_cublas_gets_one_small_library_and_no_thread(tmp_path):
    program = ["sh", "-c", "cat /proc/self/maps; grep Threads /proc/self/status"]

    def libraries(text):
        return {os.path.basename(word) for word in text.split() if ".so" in word}

    out = Run(tmp_path, program).out
    (added,) = libraries(out) - libraries(subprocess.check_output(program, text=True))
    assert added.startswith("libtilesmith_cublas.so")
    assert out.endswith("Threads:\t1\n")


def test_mistakes_are_refused_before_the_program_starts(tmp_path):
    script = tmp_path / "script.sh"
    script.write_text("echo started")
    for words, complaint in [
        ([], "a program is needed"),
        (["--tune", "--budget", "soon", "--", "sh", script], "--budget soon"),
        (["--budget", "5s", "--", "sh", script], "--tune"),
        (["--f32", "fast", "--", "sh", script], "--f32"),
        (["--tuen", "--", "sh", script], "--tuen"),
        (["--summary", tmp_path / "no" / "folder", "--", "sh", script], "cannot write"),
        (["--summary", script, "--", "sh", script], "name another"),
    ]:
        done = subprocess.run([PROGRAM, "run", *words], capture_output=True, text=True)
        assert (done.returncode, done.stdout) == (2, "")
        assert complaint in done.stderr
    assert Run(tmp_path, ["no-such-program"]).status == 127


def test_without_a_temporary_folder_the_program_runs_uncounted(tmp_path):
    environment = os.environ | {"TMPDIR": str(tmp_path / "missing")}
    run = Run(tmp_path, python("print(load()(8, 8, 8))"), env=environment)
    assert (run.status, run.out) == (0, "1\n")
    assert "set TMPDIR" in run.summary["warning"]


def test_signals_reach_the_program_and_its_death_is_ours(tmp_path):
    code = """
signal.signal(signal.SIGUSR1, lambda *_: print("got it", flush=True))
print("ready", flush=True)
time.sleep(60)
"""
    words = [PROGRAM, "run", "--tune", "--", *python(code)]
    with subprocess.Popen(words, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as run:
        assert run.stdout.readline() == "ready\n"
        run.send_signal(signal.SIGUSR1)
        assert run.stdout.readline() == "got it\n"
        run.terminate()
        assert run.wait(20) == -signal.SIGTERM
        assert run.stderr.read() == "tilesmith: saw no GEMM call of cuBLAS.\n"


def test_children_are_counted_even_if_they_are_killed(tmp_path):
    code = """
for rank in range(3):
    if os.fork() == 0:
        multiply = load()
        for _ in range(10):
            multiply(24, 4096, 512)
        multiply(8, 8, 8)
        os.kill(os.getpid(), signal.SIGKILL)
    os.wait()
"""
    run = Run(tmp_path, python(code))
    assert (run.summary["processes"], run.summary["calls"], run.summary["served"]) == (3, 33, 0)
    first = run.summary["problems"][0]
    assert (first["calls"], first["wants_tuning"]) == (30, True)
    assert [first["problem"][name] for name in ("m", "n", "k", "layout")] == [24, 4096, 512, "nt"]
    assert "served 0 of 33 cuBLAS calls in 3 processes" in run.err
    assert "2 problems. The costliest:\n    24x4096x512 f16 nt: 30 calls" in run.err


def test_cublas_12_and_13_in_one_process_each_get_their_own_calls(tmp_path):
    code = "old, new = load(12), load(13); print([f(8, 8, 8) for f in (old, new, old)])"
    run = Run(tmp_path, python(code), "--fixed")
    assert run.out == "[1, 1, 1]\n"
    assert run.summary["passed_on"] == {"untuned": 3}


@pytest.mark.parametrize(("flags", "reason"), [("0", "untuned"), ("4", "options")])
def test_batch_invariance_is_left_to_cublas(tmp_path, flags, reason):
    environment = os.environ | {"CUBLAS_BATCH_INVARIANCE_FLAGS": flags}
    run = Run(tmp_path, python("load()(8, 8, 8)"), "--fixed", env=environment)
    assert run.summary["passed_on"] == {reason: 1}


def test_invariant_serves_from_the_first_call_and_lists_what_it_cannot(tmp_path):
    code = f"""
module = ctypes.CDLL({str(STAND_INS / "libstand_in_module_13.so")!r})
print(module.multiply(24, 512, 512), module.multiply_in(F32 := 0, 8, 16, 32))
"""
    (tmp_path / "cache").mkdir()
    (tmp_path / "cache" / "sm_90.db").write_text("damaged" * 1000)
    run = Run(tmp_path, python(code), "--invariant")
    assert run.out == "0 1\n"
    assert (run.summary["invariant"], run.summary["passed_on"]) == (True, {"not_invariant": 1})
    assert "damaged" in run.summary["warning"]
    assert "is not invariant:\n    8x16x32 f32 nt: 1 call\n" in run.err
    (wanted,) = (row["problem"] for row in run.summary["problems"] if row["wants_tuning"])
    assert (wanted["m"], wanted["invariant"]) == (24, True)


def test_tuning_follows_the_program_and_keeps_its_output_and_status(tmp_path):
    program = python("print(load()(24, 4096, 512))")
    run = Run(tmp_path, program, "--tune", env=os.environ | {"CUDA_VISIBLE_DEVICES": ""})
    assert (run.status, run.out) == (0, "1\n")
    assert "Tuning the costliest 1 of 1 problem" in run.err
    assert "NVIDIA driver" in run.err  # The tuner has no stand-in.


def test_a_kernel_is_compiled_past_a_fork_and_an_exit_and_serves_the_next_run(tmp_path):
    code = """
multiply = load()
print(multiply(*UNALIGNED), flush=True)
while len(os.listdir("/proc/self/task")) > 1 and not os.path.exists(sys.argv[1]):
    time.sleep(0.01)
if os.fork() == 0:
    sys.exit(7 if multiply(*UNALIGNED) == 1 else 1)
print(os.waitstatus_to_exitcode(os.wait()[1]))
"""
    run = Run(tmp_path, [*python(code), tmp_path / "cache" / "compile.lock"])
    assert (run.status, run.out) == (0, "1\n7\n")
    assert run.summary["passed_on"] == {"preparing": 1, "failed": 1}
    deadline = time.monotonic() + 100
    while not any((tmp_path / "cache").glob("compiled/*.[0-9]*[0-9]")):
        assert time.monotonic() < deadline
        time.sleep(0.05)

    code = "multiply = load()\nwhile multiply(*UNALIGNED): time.sleep(0.01)"
    assert Run(tmp_path, python(code)).summary["served"] == 1


def test_fixed_waits_for_the_kernel_even_where_the_cache_cannot_be_written(tmp_path):
    (tmp_path / "cache").symlink_to("/proc")
    code = "multiply = load(); print([multiply(*UNALIGNED) for _ in range(3)])"
    run = Run(tmp_path, python(code), "--fixed")
    assert run.out == "[0, 0, 0]\n"
    assert (run.summary["served"], run.summary["warning"]) == (3, "")


def enabled(tmp_path, code):
    environment = os.environ | {"TILESMITH_CACHE": str(tmp_path)}
    return subprocess.run(
        python("import tilesmith\n" + code), env=environment, capture_output=True, text=True
    )


def test_enable_serves_libraries_that_are_loaded_later(tmp_path):
    code = """
tilesmith.enable(fixed=True)
multiply = load()
tilesmith.enable()
multiply(24, 4096, 512)
with tilesmith.paused():
    multiply(24, 4096, 512)
multiply(24, 4096, 512)
summary = tilesmith.summary()
assert (summary.calls, summary.passed_on) == (2, {"untuned": 2}), summary
assert summary.untuned == {tilesmith.Problem(24, 4096, 512, "f16", "nt", **PLACES): 2}
"""
    places = dict(lda=512, ldb=512, ldc=4096, ldd=4096, **{f"stride_{x}": 0 for x in "abcd"})
    done = enabled(tmp_path, f"PLACES = {places}" + code)
    assert (done.returncode, done.stderr) == (0, "")


def test_enable_asks_for_invariance_only_the_first_time(tmp_path):
    code = f"""
tilesmith.enable(invariant=True)
tilesmith.enable(invariant=True)
ctypes.CDLL({str(STAND_INS / "libstand_in_module_13.so")!r}).multiply_in(F32 := 0, 8, 8, 8)
print(tilesmith.summary().passed_on)
"""
    assert enabled(tmp_path, code).stdout == "{'not_invariant': 1}\n"
    late = enabled(tmp_path, "tilesmith.enable()\ntilesmith.enable(invariant=True)")
    assert "already being served without invariance" in late.stderr


def test_f32_is_emulated_on_request_and_large_products_are_served_untuned(tmp_path):
    code = f"""
module = ctypes.CDLL({str(STAND_INS / "libstand_in_module_13.so")!r})
print(module.multiply_in(F32 := 0, 1024, 1024, 1024), module.multiply_in(F32, 8, 16, 32))
"""
    run = Run(tmp_path, python(code), "--f32", "emulated", "--fixed")
    assert (run.out, run.summary["warning"]) == ("0 1\n", "")
    assert [row["problem"]["dtype"] for row in run.summary["problems"]] == ["f32_emulated"] * 2
    assert Run(tmp_path, python(code), "--fixed").out == "1 1\n"
    first = "tilesmith.enable(f32='emulated', fixed=True)"
    assert enabled(tmp_path / "cache", first + code).stdout == "0 1\n"


def test_enable_says_when_it_is_too_late(tmp_path):
    done = enabled(tmp_path, "load()\nwith tilesmith.paused(): tilesmith.enable()")
    assert "enable() came too late" in done.stderr


def compiled(file, source, *flags):
    words = ["cc", "-fPIC", "-o", file, "-xc", "-", "-xnone", "-Wl,--no-as-needed", *flags]
    subprocess.run(words, input=source, text=True, check=True)
    return str(file)


def module_with_own_cublas(folder, number, file=None):
    """Its `which` gives the number of the copy that it reaches. No `file` links it statically."""
    cublas = f"int cublasCreate_v2(int* h) {{ *h = {number}; return 0; }}\n"
    cublas += "int cublasDestroy_v2(int* h) { return cublasCreate_v2(h); }\n"
    module = """
int cublasCreate_v2(int*), cublasDestroy_v2(int*);
int which(int end) { int h = 0; end ? cublasDestroy_v2(&h) : cublasCreate_v2(&h); return h; }
"""
    if file is None:
        return compiled(folder / f"module{number}.so", cublas + module, "-shared")
    script = folder / "version.map"
    script.write_text("libcublas.so.12 { global: *; };")
    flags = ["-shared", "-Wl,-Bsymbolic", f"-Wl,--version-script={script}"]
    library = compiled(folder / file, cublas, *flags)
    return compiled(folder / f"module{number}.so", module, "-shared", library)


def test_each_module_reaches_the_copy_of_cublas_that_it_would_without_us(tmp_path):
    files = [None, None, "libcublas-1f2e.so.12", "libcublas-3d4c.so.12", "libcublas.so.12"]
    modules = [module_with_own_cublas(tmp_path, i + 1, file) for i, file in enumerate(files)]
    code = """
*early, shared, late = sys.argv[1:]
modules = [ctypes.CDLL(file) for file in early]
print([module.which(0) for module in modules])
modules += [ctypes.CDLL(shared, os.RTLD_GLOBAL), ctypes.CDLL(late)]
print([module.which(1) for module in modules])
"""
    program = [*python(code), *modules, module_with_own_cublas(tmp_path, 6, "libcublas-5b.so.12")]
    expected = "[1, 2, 3, 4]\n[1, 2, 3, 4, 5, 5]\n"
    assert subprocess.check_output(program, text=True) == expected
    assert Run(tmp_path, program).out == expected


def test_a_cublas_that_the_program_has_closed_can_be_opened_again(tmp_path):
    code = """
import _ctypes, mmap
for _ in range(2):
    module = ctypes.CDLL(sys.argv[1], os.RTLD_GLOBAL)
    print(module.which(0))
    _ctypes.dlclose(module._handle)
    gaps = [mmap.mmap(-1, 4096) for _ in range(200)]
"""
    run = Run(tmp_path, [*python(code), module_with_own_cublas(tmp_path, 1, "libcublas.so.12")])
    assert (run.status, run.out) == (0, "1\n1\n")


def test_a_library_that_the_user_preloads_stays_in_front(tmp_path):
    source = """
#define _GNU_SOURCE
#include <dlfcn.h>
int cublasCreate_v2(int* h) {
  const int status = ((int (*)(int*))dlsym(RTLD_NEXT, "cublasCreate_v2"))(h);
  *h += 100;
  return status;
}
"""
    environment = os.environ | {"LD_PRELOAD": compiled(tmp_path / "spy.so", source, "-shared")}
    module = module_with_own_cublas(tmp_path, 1, "libcublas.so.12")
    run = Run(tmp_path, python(f"print(ctypes.CDLL({module!r}).which(0))"), env=environment)
    assert (run.out, run.summary["processes"]) == ("101\n", 1)


def test_cublas_may_be_used_by_a_librarys_constructor(tmp_path):
    source = """
int multiply(int, int, int);
__attribute__((constructor)) static void start(void) { multiply(8, 8, 8); }
"""
    needed = [STAND_INS / "libstand_in_module_13.so", STAND_INS / "libcuda.so.1"]
    library = compiled(tmp_path / "early.so", source, "-shared", *needed, f"-Wl,-rpath,{STAND_INS}")
    run = Run(tmp_path, [compiled(tmp_path / "program", "int main(void) { return 0; }", library)])
    assert (run.status, run.summary["calls"], run.summary["warning"]) == (0, 1, "")


def test_the_program_sees_nothing_of_the_compiler(tmp_path):
    code = """
signal.signal(signal.SIGCHLD, lambda *_: print("a child has ended"))
print(load()(*UNALIGNED))
"""
    assert Run(tmp_path, python(code), "--fixed").out == "0\n"


def test_a_limit_on_file_sizes_leaves_the_program_uncounted(tmp_path):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (1 << 20, 1 << 20))

    program = ["grep", "SigIgn", "/proc/self/status"]
    run = Run(tmp_path, program, preexec_fn=limit)
    assert (run.status, run.out) == (0, subprocess.check_output(program, text=True))
    assert "File too large" in run.summary["warning"]


def test_a_relative_cache_is_the_same_wherever_the_program_goes(tmp_path):
    words = [PROGRAM, "run", "--", "printenv", "TILESMITH_CACHE"]
    environment = os.environ | {"TILESMITH_CACHE": "cache"}
    out = subprocess.check_output(words, cwd=tmp_path, env=environment, text=True)
    assert out == f"{tmp_path / 'cache'}\n"


def test_an_installation_may_have_a_space_in_its_path_but_no_colon(tmp_path):
    def run_from(name):
        (tmp_path / name / "bin").mkdir(parents=True)
        (tmp_path / name / "lib").symlink_to(PROGRAM.parent.parent / "lib")
        words = [shutil.copy(PROGRAM, tmp_path / name / "bin"), "run", "--"]
        return subprocess.run([*words, *python("load()(8, 8, 8)")], capture_output=True, text=True)

    assert "served 0 of 1 cuBLAS call" in run_from("a b").stderr
    refused = run_from("a:b")
    assert (refused.returncode, "colon" in refused.stderr) == (1, True)


def test_ctrl_c_reaches_a_program_that_has_made_a_process_group(tmp_path):
    code = "os.setpgrp(); print('ready', flush=True); time.sleep(20)"
    pid, terminal = pty.fork()
    if pid == 0:
        os.execv(PROGRAM, [PROGRAM, "run", "--", *python(code)])
    assert os.read(terminal, 100).startswith(b"ready")
    os.write(terminal, b"\x03")
    assert os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]) == -signal.SIGINT
    os.close(terminal)


def test_as_a_containers_first_process_it_leaves_no_zombies(tmp_path):
    def adopt_orphans():
        ctypes.CDLL(None).prctl(36, 1)  # PR_SET_CHILD_SUBREAPER

    code = """
import subprocess
orphan = int(subprocess.check_output("sleep 0.1 & echo $!", shell=True))
deadline = time.monotonic() + 10
while os.path.exists(f"/proc/{orphan}"):
    assert time.monotonic() < deadline
    time.sleep(0.01)
"""
    assert Run(tmp_path, python(code), preexec_fn=adopt_orphans).status == 0
