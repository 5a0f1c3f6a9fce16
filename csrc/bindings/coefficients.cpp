#include <array>
#include <cstring>
#include <optional>

#include "bindings/address.hpp"
#include "bindings/kinetics.hpp"

extern "C" {
#include "kinetic/coefficients.h"
#include "light/light.h"
}

static_assert(int(PF_MOST_POLES) == int(PF_MAX_POLES),
              "shapes are fitted with as many poles as the light's kernel can step");

namespace bind_coefficients {

// The plasma of a call, from the dict that Medium.for_kernels makes and keeps alive.
struct Plasma {
    explicit Plasma(const py::dict &given)
        : variant(variant_named(given["variant"].cast<std::string>())),
          kinetics(given["kinetics"].cast<Kinetics &>()), shape(given["shape"].cast<Shape>()) {
        c.planes = shape.at(0), c.ny = shape.at(1), c.nx = shape.at(2);
        c.width = given["width"].cast<int64_t>();
        c.threads = given["threads"].cast<int>();
        c.mixed = given["mixed"].cast<bool>();
        if (c.width == 1)
            shape[1] = shape[2] = 1;
        c.ne = field(given["ne"]), c.Te = field(given["Te"]), c.Ti = field(given["Ti"]);
        c.uz = field(given["uz"]);
        c.across[0] = field(given["ux"]), c.across[1] = field(given["uy"]);
        for (py::handle pair : given["species"])
            species.push_back({field(pair[py::int_(0)]), field(pair[py::int_(1)])});
        if (c.width < shape[1] * shape[2] || c.threads < 1 ||
            species.size() != kinetics.ions.size() || (c.mixed && species.size() > PF_MOST_SPECIES))
            throw py::value_error("the plasma does not fit its box or its mixture");
        c.mixture = &kinetics.mixture, c.species = species.data();
        c.collisions = given["collisions"].cast<double>();
        c.coulomb_log = given["coulomb_log"].cast<double>();
        c.fixed_log = given["fixed_log"].cast<bool>();
        c.rest_energy = given["rest_energy"].cast<double>();
    }

    pf_field field(const py::object &given) const {
        if (!py::isinstance<py::array_t<float>>(given) || shape_of(given).size() != 3)
            throw py::value_error("a field must be float32, with three axes");
        const auto array = py::reinterpret_borrow<py::array>(given);
        pf_field found = {static_cast<const float *>(array.data()), {0, 0, 0}};
        for (int axis = 0; axis < 3; axis++) {
            if (array.shape(axis) == 1)
                continue;
            if (array.shape(axis) != shape[axis])
                throw py::value_error("a field does not broadcast to the box");
            found.strides[axis] = array.strides(axis) / py::ssize_t(sizeof(float));
        }
        return found;
    }

    pf_wave_setup wave(const py::dict &given) const {
        const auto number = [&](const char *name) { return given[name].cast<double>(); };
        pf_wave_setup w = {};
        w.kind = given["langmuir"].cast<bool>() ? PF_LANGMUIR_WAVE : PF_ION_WAVE;
        w.peaks = kinetics.peaks[w.kind].get();
        w.mixed_peaks = c.mixed && w.kind == PF_ION_WAVE ? kinetics.mixed_peaks.get() : nullptr;
        w.laser = number("laser"), w.light_speed = number("light_speed");
        w.pump = number("pump"), w.direction = number("direction");
        w.envelope = number("envelope"), w.widest_band = number("widest_band");
        w.slowest = number("slowest"), w.forward = given["forward"].cast<bool>();
        w.owns[0] = number("owns_from"), w.owns[1] = number("owns_to");
        for (int axis = 0; axis < 2; axis++) {
            w.pump_tilt[axis] = given["pump_tilt"][py::int_(axis)].cast<double>();
            w.tilt[axis] = given["tilt"][py::int_(axis)].cast<double>();
        }
        w.of_beams = given["of_beams"].cast<bool>();
        if (!given["drift"].is_none())
            w.drift = address<float>(given["drift"], {c.planes, 2, c.width}, "drift");
        else if (w.pump_tilt[0] != w.tilt[0] || w.pump_tilt[1] != w.tilt[1])
            throw py::value_error("a wave that goes across z needs its drift");
        w.k2 = field(given["k2"]), w.open = field(given["open"]);
        w.slowness = field(given["slowness"]);
        if (!given["rounding"].is_none())
            w.rounding = field(given["rounding"]);
        w.drive = number("drive"), w.level = number("level");
        w.table = address<float>(given["table"], {c.planes, PF_WAVE_ROWS, c.width}, "table");
        w.speed = address<float>(given["speed"], {c.planes, c.width}, "speed");
        if (!given["trapping"].is_none()) {
            const Shape speeds = {c.planes, w.drift ? 3 : 1, c.width};
            w.trapping =
                address<float>(given["trapping"], {c.planes, PF_TRAP_ROWS, c.width}, "trapping");
            w.phase_speed = address<float>(given["phase_speed"], speeds, "phase_speed");
            w.detrapping = number("detrapping"), w.openness = number("openness");
        }
        return w;
    }

    pf_variant variant;
    Kinetics &kinetics;
    Shape shape;
    std::vector<pf_species> species;
    pf_plasma c = {};
};

void fill_collisions(const py::dict &given, float photon, py::handle fit, py::handle table) {
    const Plasma plasma(given);
    pf_free_free light = {photon, {}};
    std::memcpy(light.fit, address<const float>(fit, {4, 4}, "fit"), sizeof light.fit);
    float *rows = address<float>(table, {plasma.c.planes, PF_MEDIUM_ROWS, plasma.c.width}, "table");
    py::gil_scoped_release released;
    PF_SELECT(plasma.variant, pf_fill_collisions)(&plasma.c, &light, rows);
}

// With `most_shapes` of 1, every zone has shape 0. A palette that overflows is emptied, since most
// of it may be of plasmas that have gone. Returns nothing if these zones alone are too many for it.
std::optional<std::array<float, 4>> fill_wave(const py::dict &given, const py::dict &setup,
                                              int32_t most_shapes) {
    const Plasma plasma(given);
    pf_wave_setup wave = plasma.wave(setup);
    auto &palette = plasma.kinetics.palettes[wave.kind];
    pf_largest largest;
    py::gil_scoped_release released;
    for (;;) {
        const bool fresh = !palette;
        if (fresh)
            palette.reset(pf_palette_new(plasma.c.mixture, plasma.kinetics.mixed_peaks.get(),
                                         wave.light_speed));
        if (!palette)
            throw std::bad_alloc();
        pf_palette_limit(palette.get(), most_shapes);
        wave.palette = most_shapes > 1 ? palette.get() : nullptr;
        if (PF_SELECT(plasma.variant, pf_fill_wave)(&plasma.c, &wave, &largest))
            return {{largest.gain, largest.speed, largest.beyond_one, largest.beyond_two}};
        const bool overflowed = pf_palette_overflowed(palette.get());
        palette.reset();
        if (!overflowed)
            throw std::bad_alloc();
        if (fresh)
            return std::nullopt;
    }
}

py::array_t<float> wave_shapes(const py::dict &given, const py::dict &setup, int poles) {
    const Plasma plasma(given);
    const pf_palette *palette = plasma.kinetics.palettes[plasma.wave(setup).kind].get();
    if (!palette || poles < 1 || poles > PF_MOST_POLES)
        throw py::value_error("there are no shapes with this number of poles");
    const int count = poles > 1 ? pf_palette_count(palette) : 1;
    py::array_t<float> shapes({count, poles, int(sizeof(pf_pole) / sizeof(float))});
    for (int index = 0; index < count; index++)
        std::memcpy(shapes.mutable_data(index), pf_palette_shapes(palette, index)->poles[poles - 1],
                    poles * sizeof(pf_pole));
    return shapes;
}

std::array<float, 4> finish_wave(const py::dict &given, const py::dict &setup, float matters,
                                 double dt, py::handle live) {
    const Plasma plasma(given);
    const pf_wave_setup wave = plasma.wave(setup);
    bool *marks = address<bool>(live, {plasma.c.planes}, "live");
    py::gil_scoped_release released;
    const pf_fastest found =
        PF_SELECT(plasma.variant, pf_finish_wave)(&plasma.c, &wave, matters, dt, marks);
    return {found.damping, found.detuning, found.loop, found.nearness};
}

// `pair` is two tuples of a density and a table, of any one number of planes.
std::pair<float, int64_t> steepest_change(const py::dict &given, const py::dict &setup,
                                          const std::array<py::tuple, 2> &pair, float matters) {
    Plasma plasma(given);
    const pf_wave_setup wave = plasma.wave(setup);
    plasma.c.planes = plasma.shape[0] = shape_of(pair[0][1]).at(0);
    pf_wave_planes planes[2];
    for (int side = 0; side < 2; side++)
        planes[side] = {plasma.field(pair[side][0]),
                        address<const float>(pair[side][1],
                                             {plasma.c.planes, PF_WAVE_ROWS, plasma.c.width},
                                             "table")};
    py::gil_scoped_release released;
    const pf_steepest found =
        PF_SELECT(plasma.variant, pf_steepest_change)(&plasma.c, &wave, planes, matters);
    return {found.ratio, found.zone};
}

const Subject subject([](py::module_ &module) {
    module.def("fill_collisions", fill_collisions, "Fill the light's row of n nu_ei.");
    module.def("fill_wave", fill_wave, "Fill a plasma wave's table with its rates.");
    module.def("wave_shapes", wave_shapes, "The shapes that the last fill_wave indexed.");
    module.attr("MOST_POLES") = int(PF_MOST_POLES);
    module.attr("MOST_SHAPES") = int(PF_MOST_SHAPES);
    module.def("finish_wave", finish_wave, "Survey a wave's table, and scale it to a step.");
    module.def("steepest_change", steepest_change, "Where the detuning changes most along z.");
});

} // namespace bind_coefficients
