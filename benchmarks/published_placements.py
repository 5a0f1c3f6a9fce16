"""The link-load model beside the rates that were published for pF3D on Blue Gene machines.

The measurements are from Langer et al. (CUG 2012). Nothing here is fitted: the links have their
nominal speeds, and latency is left out. Rates are MB/s from each rank.

`Pattern.published` gives the published sizes of messages on Intrepid, Dawn, Cielo and Sequoia
exactly. Links carry 425 MB/s on BlueGene/P and 175 MB/s on BlueGene/L.

On 8 x 8 x 8 BlueGene/P nodes the rank grid is not published. We assume 4 ranks on a node and 16
slabs, each on a tile of 4 x 4 x 2 nodes, with the whole machine tilted along X.

    mapping             measured   model, slabs of 16 x 8   model, slabs of 8 x 16
    TXYZ                    54.7                     96.3                    128.4
    XYZT                   128.6                     96.3                     96.3
    tiled                  132.9                    128.4                     96.3
    tilted in z            170.2                    128.4                     96.3
    tilted in z and y      195.8                     99.4                     71.7

The model has the scale, within a factor of three, but not the order. It misses how slow TXYZ was.
It finds that tilting gains nothing or loses, where two tilts gained 47%. A likely cause is that
these machines route adaptively, and so can use the extra paths that a tilt opens. The assumed slab
alone moves the figures by a third.

On 48 x 32 x 16 BlueGene/P nodes, with slabs of 32 x 16, we assume 4 ranks on a node. Planes are
tilted through the whole machine, and blocks each within itself.

    mapping                          measured   model
    XYZT                                    8    14.5
    a plane, tilted twice                  28    12.3
    8 x 8 x 8 blocks, tilted twice         31    50.6

The model agrees that blocks are best, at 3.5 times XYZT against 3.9 measured, but its rates for
those two are 1.6 to 1.8 times too high. It disagrees on the tilted plane, which it puts below XYZT.

On N x 32 x 32 BlueGene/L nodes, with np = nq = 32, we assume one rank on a node. The model gives:

    N         1      2      4      8     16     32     64
    ZYXT   42.4   42.4   42.4   42.4   42.4   42.4   42.4
    XYZT   42.4   42.4   56.5   67.8   56.5   42.4   21.2

This agrees with the published trend: ZYXT holds its rate, while XYZT is faster when small and falls
when large.
"""

from collections.abc import Iterator

from pyf3d.placement import Box, Mapping, Pattern, Torus

BLUE_GENE_P, BLUE_GENE_L = 425e6, 175e6  # bytes per second on a link
PLANE = (4096, 4096)  # without latency, rates do not depend on it


def rate(machine: Torus, places: Box | str, slab: tuple[int, int]) -> float:
    pattern = Pattern.published((*slab, machine.capacity // (slab[0] * slab[1])), PLANE)
    return Mapping(machine, places).predict(pattern).rate / 1e6


def tiled(machine: Torus, tile: tuple[int, ...]) -> Box:
    """A slab on each tile, in the order XYZT."""
    places = machine.box().tile(tile)
    count, size = len(places.pieces), places.pieces[0].size
    return places.map(Box((size, count)).div((1, count)))


def midplane(slab: tuple[int, int]) -> Iterator[tuple[str, float, float]]:
    machine = Torus((8, 8, 8), 4, bandwidth=BLUE_GENE_P, latency=0)
    tiles = tiled(machine, (4, 4, 2, 4))
    once = tiles.whole().tilt("Z", "X")
    for name, places, measured in (
        ("TXYZ", "TXYZ", 54.7),
        ("XYZT", "XYZT", 128.6),
        ("tiled", tiles, 132.9),
        ("tilted in z", once, 170.2),
        ("tilted in z and y", once.tilt("Y", "X"), 195.8),
    ):
        yield name, measured, rate(machine, places, slab)


def large() -> Iterator[tuple[str, float, float]]:
    machine = Torus((48, 32, 16), 4, bandwidth=BLUE_GENE_P, latency=0)
    planes = tiled(machine, (1, 32, 16, 1)).whole()
    blocks = tiled(machine, (8, 8, 8, 1))
    for name, places, measured in (
        ("XYZT", "XYZT", 8),
        ("a plane, tilted twice", planes.tilt("Z", "X").tilt("Y", "X"), 28),
        ("8 x 8 x 8 blocks, tilted twice", blocks.tilt("Z", "X").tilt("Y", "X"), 31),
    ):
        yield name, measured, rate(machine, places, (32, 16))


def growing() -> Iterator[tuple[int, float, float]]:
    for slabs in (1, 2, 4, 8, 16, 32, 64):
        machine = Torus((slabs, 32, 32), bandwidth=BLUE_GENE_L, latency=0)
        yield slabs, rate(machine, "ZYXT", (32, 32)), rate(machine, "XYZT", (32, 32))


def main() -> None:
    for title, rows in (
        ("8 x 8 x 8 BlueGene/P, slabs of 16 x 8", midplane((16, 8))),
        ("8 x 8 x 8 BlueGene/P, slabs of 8 x 16", midplane((8, 16))),
        ("48 x 32 x 16 BlueGene/P, slabs of 32 x 16", large()),
    ):
        print(f"{title:44}measured     model")
        for name, measured, model in rows:
            print(f"  {name:40}{measured:10.1f}{model:10.1f}")
    print(f"{'N x 32 x 32 BlueGene/L, by the model':44}    ZYXT      XYZT")
    for slabs, planes, default in growing():
        print(f"  N = {slabs:<36}{planes:10.1f}{default:10.1f}")


if __name__ == "__main__":
    main()
