import argparse

from bench import binary_speed, cache_speed, cold_speed, compile_speed, edit_speed, farm_speed
from bench import incremental_speed, network_speed, project_speed, search_gain, sizing, store_speed
from bench import tool_speed

BENCHMARKS = {
    function.__name__: function
    for function in (
        cold_speed.cold,
        project_speed.projects,
        compile_speed.small,
        compile_speed.corpus,
        compile_speed.memory,
        cache_speed.hits,
        cache_speed.edits,
        cache_speed.scale,
        incremental_speed.incremental,
        incremental_speed.incremental_debug,
        incremental_speed.incremental_projects,
        incremental_speed.incremental_cold,
        incremental_speed.incremental_code,
        edit_speed.source_edits,
        edit_speed.snapshots,
        search_gain.search_size,
        search_gain.search_programs,
        search_gain.search_edits,
        search_gain.kernels,
        farm_speed.tiers,
        farm_speed.units,
        farm_speed.outage,
        farm_speed.interactive,
        store_speed.stores,
        network_speed.distant,
        network_speed.oversized,
        sizing.sizing,
        tool_speed.editor,
        tool_speed.editor_sources,
        tool_speed.report,
        binary_speed.binaries,
    )
}

parser = argparse.ArgumentParser(
    "tests/bench/run",
    formatter_class=argparse.RawDescriptionHelpFormatter,
    epilog="\n".join(f"{name}: {function.__doc__}" for name, function in BENCHMARKS.items()),
)
parser.add_argument("names", nargs="*", choices=[*BENCHMARKS, []], metavar="NAME")
for name in parser.parse_args().names or BENCHMARKS:
    print(f"\n## {name}", flush=True)
    BENCHMARKS[name]()
