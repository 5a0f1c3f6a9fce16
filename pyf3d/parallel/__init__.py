"""Ranks: their layout, their messages and their failures.

Diffraction and the flow's Landau damping take planes to Fourier modes and back. The first pass runs
along an axis that a rank holds whole. After an all-to-all, the second runs along the other axis,
multiplies the modes and returns. A round trip takes no all-to-all if planes are whole, and two in
the slab if one axis is split. With both split it takes two more, among np ranks, to make whole
rows. Each moves a rank's share of a plane: 8 bytes a zone for light, and 4 for a real field.

The blocks, waves and polarisations of a step go together, in batches. A batch is sized to stay in
cache, or for messages of 64 KiB in a large slab, up to 32 MiB, and has at least one plane. A rank's
buffers hold two batches, or four with both axes split. If a slab spans nodes they hold twice that,
and two batches take turns, so that one is worked on while the other travels. That overlap has been
tested for its results, but not timed on a network.

A pass shares out whole lines, so a slab with more ranks than nx or ny leaves some idle. In 2D a
plane is one line, so splitting x saves memory but no time in diffraction.

Sums over the grid are formed plane by plane, and added in order of z. The running sum passes
through about sqrt(nr) ranks.
"""
