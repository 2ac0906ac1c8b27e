"""One corpus module, compiled with Kiln's transforms and without."""

from dataclasses import dataclass

from support.tools import in_parallel


@dataclass
class Comparison:
    stock: dict  # Each is the `statistics` of a reply.
    kiln: dict

    def code_bytes(self):
        return [
            sum(function["codeBytes"] for function in side["functions"])
            for side in (self.stock, self.kiln)
        ]

    def kernels(self):
        """From a kernel's name to its statistics on each side."""
        stock, kiln = (
            {f["name"]: f for f in side["functions"] if f.get("kernel")}
            for side in (self.stock, self.kiln)
        )
        assert stock.keys() == kiln.keys()
        return {name: (stock[name], kiln[name]) for name in stock}

    def count(self, counter):
        return self.kiln.get("counters", {}).get(counter, 0)


def compare(kiln, modules, *flags):
    """From a module's name to its Comparison."""

    def both(module):
        return Comparison(
            kiln.reply(module.path, "--stock")["statistics"],
            kiln.reply(module.path, *flags)["statistics"],
        )

    return dict(zip(modules, in_parallel(both, modules.values())))
