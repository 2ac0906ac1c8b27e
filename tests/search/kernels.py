"""Generated HIP kernels that stock LLVM gives scratch, each kind for a reason of its own."""

import json

from support.tools import front_end

GPUS = ["gfx90a", "gfx942", "gfx1100"]
PRELUDE = """
#define KERNEL extern "C" __attribute__((global))
#define DEVICE __attribute__((device))
#define THREAD __builtin_amdgcn_workitem_id_x()
"""


def local_array(words, fields, index):
    """`words` in records of `fields`, under an `index` that is uniform or divergent."""
    count, at = words // fields, {"uniform": "u", "divergent": "(u + t)"}[index]
    names = "abcd"[:fields]
    return f"""
KERNEL void array_{words}_{fields}_{index}(unsigned* out, const unsigned* in, unsigned u) {{
  struct Record {{ unsigned {", ".join(names)}; }} a[{count}];
  unsigned t = THREAD;
  for (int i = 0; i < {count}; i++)
    a[i] = {{{", ".join(f"in[t + i + {64 * n}]" for n in range(fields))}}};
  a[{at} % {count}].{names[-1]} += t;
  a[({at} >> 4) % {count}].a ^= t;
  Record r = a[({at} >> 8) % {count}];
  out[2 * t] = {" * ".join(f"r.{name}" for name in names)};
  out[2 * t + 1] = a[({at} >> 12) % {count}].{names[-1]};
}}"""


def array_sweep(sizes=range(1, 65)):
    return "".join(
        local_array(words, fields, index)
        for words in sizes
        for fields in (1, 2, 4)
        for index in ("uniform", "divergent")
        if words % fields == 0
    )


# With these, LLVM takes the helper below for too large to inline.
RELUCTANT = ["--mllvm=-inline-threshold=0", "--mllvm=-amdgpu-inline-arg-alloca-cost=0"]
HELPER = """
DEVICE void stir(float* s, const float* in) {
  for (int i = 0; i < 24; i++) s[i % 4] = s[(i + 1) % 4] * in[i] + s[(i + 2) % 4];
}
KERNEL void stirred(float* data) {
  float s[4] = {data[THREAD], 1, 2, 3};
  stir(s, data);
  data[THREAD] = s[0] + s[3];
}
KERNEL void shaken(float* data) {
  float s[4] = {4, 5, data[THREAD], 6};
  stir(s, data + 1);
  data[THREAD] = s[1];
}
"""


def many_values(count, attributes=""):
    """Keeps `count` values alive through a loop."""
    each = range(count)
    return f"""
KERNEL {attributes} void values_{count}(float* data, int rounds) {{
  {" ".join(f"float v{i} = data[THREAD + {1024 * i}];" for i in each)}
  for (int r = 0; r < rounds; r++) {{
    {" ".join(f"v{i} = v{i} * v{(i + 1) % count} + v{(i + 7) % count};" for i in each)}
  }}
  {" ".join(f"data[THREAD + {1024 * i}] = v{i};" for i in each)}
}}"""


def hip_module(path, text, gpu, *flags):
    """Writes the source beside `path`, and its unoptimised bitcode there."""
    source = path.with_suffix(".hip")
    source.write_text(PRELUDE + text)
    device = ["-nogpuinc", "-nogpulib", "--offload-device-only", "--no-gpu-bundle-output"]
    return front_end(source, path, "-O3", f"--offload-arch={gpu}", *device, *flags)


def kernels_of(reply):
    return {each["name"]: each for each in reply["statistics"]["functions"] if each["kernel"]}


def gated(kiln, module, *flags, then=()):
    """The replies of a stock compile and of one with the flags `then`, which must pass the gate."""
    paths = [module.with_suffix(suffix) for suffix in (".stock.json", ".ours.json")]
    replies = [kiln.reply(module, *flags, *own) for own in (["--stock"], then)]
    for path, reply in zip(paths, replies):
        path.write_text(json.dumps(reply))
    verdict = kiln("diff", *paths, status=None)
    assert verdict.returncode == 0, verdict.stdout + verdict.stderr
    return replies
