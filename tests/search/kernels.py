"""Generated HIP kernels that stock LLVM gives scratch, each kind for a reason of its own."""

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


def large_helper(values=48, steps=1500):
    """It is too large to inline, and saves registers for its callers."""
    each = range(values)
    work = "".join(
        f"  v{i % values} = v{(i + 1) % values} * v{(i + 7) % values} ^ v{i % values};\n"
        for i in range(steps)
    )
    return f"""
DEVICE unsigned stir(const unsigned* in) {{
  {" ".join(f"unsigned v{i} = in[{64 * i}];" for i in each)}
{work}  return {" + ".join(f"v{i}" for i in each)};
}}
KERNEL void stirred(unsigned* data) {{ data[THREAD] = stir(data + THREAD); }}
KERNEL void shaken(unsigned* data) {{ data[THREAD] = stir(data + 2 * THREAD) + 1; }}"""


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
