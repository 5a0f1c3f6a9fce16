#include "bindings/address.hpp"
#include "bindings/scratch.hpp"

#include <algorithm>
#include <array>
#include <memory>

extern "C" {
#include "light/sweep.h"
}

namespace bind_light {

void require(bool holds, const char *message) {
    if (!holds)
        throw py::value_error(message);
}

using Couplings = std::vector<std::tuple<int, int, py::object, py::object>>;

// A pf_light over arrays that Python owns, on the CPU or the GPU.
class Light {
  public:
    Light(const py::dict &layout, const py::list &lights, const py::list &waves, bool gpu)
        : on_gpu(gpu) {
        light.zones = layout["zones"].cast<int64_t>();
        light.pitch = layout["pitch"].cast<int64_t>();
        light.planes = layout["planes"].cast<int64_t>();
        light.first_plane = layout["first_plane"].cast<int64_t>();
        light.block_planes = layout["block_planes"].cast<int64_t>();
        light.uniform = layout["uniform"].cast<bool>();
        light.polarisations = layout["polarisations"].cast<int64_t>();
        light.coupling = layout["coupling"].cast<float>();
        light.seed = layout["seed"].cast<uint64_t>();
        light.deposit_rows = layout["deposit_rows"].cast<int>();
        light.tally_count = layout["tally_count"].cast<int>();
        light.tilted = layout["tilted"].cast<bool>();
        require(light.zones > 0 && light.pitch >= light.zones && light.pitch % PF_MAX_LANES == 0 &&
                    light.planes > 0 && light.block_planes > 0 &&
                    (light.polarisations == 1 || light.polarisations == 2),
                "the planes have no valid shape");
        require(light.deposit_rows >= (light.tilted ? PF_TILTED_DEPOSIT_ROWS : PF_DEPOSIT_ROWS),
                "the deposits have too few rows");
        require(light.tally_count >= PF_TALLIES && light.tally_count <= PF_MAX_TALLIES,
                "there are too few tallies, or too many");
        const int64_t row = light.uniform ? 1 : light.pitch;
        light.medium = hold<const float>(layout, "medium", {light.planes, PF_MEDIUM_ROWS, row});
        if (!layout["temperature"].is_none()) {
            light.temperature_width = shape_of(layout["temperature"]).at(1) == 1 ? 1 : row;
            light.temperature =
                hold<const float>(layout, "temperature", {light.planes, light.temperature_width});
            light.langdon = layout["langdon"].cast<float>();
        }
        light.reference = hold<const float>(layout, "reference", {light.planes});
        light.rim = hold_if_given<const float>(layout, "rim", {light.pitch});
        light.zone_index = hold_if_given<const uint32_t>(layout, "zone_index", {light.pitch});
        for (py::handle given : lights)
            add_light(given.cast<py::dict>());
        require(light.forward_lights > 0 && light.lights[0].reach == light.planes,
                "the laser must come first, and reach every plane");
        light.star = light.lights[0].of_beams && waves.size() + 1 == lights.size() &&
                     light.tally_count == PF_TALLIES;
        for (py::handle given : waves)
            add_wave(given.cast<py::dict>(), row);
    }

    void begin_step(uint64_t step, int64_t turns, py::object tallies, py::object record,
                    py::object deposits) {
        light.step = step;
        for (size_t wave = 0; wave < forward_planes.size(); wave++)
            light.lights[wave].planes = forward_planes[wave];
        light.tallies =
            address<double>(tallies, {light.planes, light.tally_count}, "tallies", on_gpu);
        begin(PF_UP, turns, std::move(tallies), std::move(record), std::move(deposits));
    }

    // `copies` are of the forward rings, the laser's first; `sweep` needs only the rings
    // themselves. The wave -1 records nothing.
    void begin_observing(int wave, int64_t turns, const py::list &copies, py::object record,
                         py::object deposits) {
        require(wave >= -1 && wave < light.light_count && (wave < 0) == record.is_none(),
                "no such wave, or nowhere to record it");
        require(copies.size() == forward_planes.size(), "each forward ring needs a copy");
        light.observed = wave;
        light.step = 0; // it orders the waves, which must be as they are after a restart
        light.tallies = nullptr;
        for (size_t i = 0; i < copies.size(); i++)
            light.lights[i].planes =
                address<float>(copies[i], planes_of_light(light.lights[i].slots), "a copy", on_gpu);
        begin(PF_OBSERVE, turns, py::tuple(copies), std::move(record), std::move(deposits));
    }

    // The coefficients of this wave must name only rows that `shapes` has.
    void set_shapes(int index, py::object shapes) {
        require(index >= 0 && index < light.wave_count, "no such plasma wave");
        pf_plasma_wave &wave = light.waves[index];
        const Shape shape = {shape_of(shapes).at(0), wave.poles, PF_POLE_NUMBERS};
        require(shape[0] > 0, "a plasma wave needs a shape");
        wave.shapes = address<const float>(shapes, shape, "shapes", on_gpu);
        wave.shares = nullptr;
        held_shapes[index] = std::move(shapes);
    }

    // Both sweeps of a long step need the shares of each wave that scatters light back, so a CPU
    // keeps them. They stand until the wave's next shapes, which must come with any new
    // coefficients.
    void keep_shares() {
        if (on_gpu || light.uniform || light.block_planes == 1)
            return;
        require(threads > 0, "no CPU is in use");
        py::gil_scoped_release released;
        for (int index = light.forward_waves; index < light.wave_count; index++) {
            const size_t place = index - light.forward_waves;
            if (place == shares.size())
                shares.emplace_back(light.planes * light.pitch);
            light.waves[index].shares = shares[place].data();
            pf_keep_shares(variant, &light, &light.waves[index], threads);
        }
    }

    // Whether the next stages are those between the planes.
    void set_between(bool between) {
        require(light.halved || !between, "no wave lies between the planes");
        light.between = between;
    }

    // Lets go of the pass's arrays.
    void end() {
        light.tallies = nullptr;
        light.record = light.deposits = nullptr;
        of_this_pass.clear();
    }

    void use_cpu(const std::string &name, int thread_count) {
        require(!on_gpu && thread_count > 0, "these arrays are not for CPU threads");
        variant = variant_or_scalar(name);
        threads = thread_count;
        plan.reset();
    }

    void plan_diffraction(int64_t nx, int64_t ny, double dx, double dy) {
        require(threads > 0 && nx * ny == light.zones, "the plan does not fit the planes");
        plan.reset(pf_diffraction_new(variant, nx, ny, dx, dy));
        require(plan != nullptr, "the diffraction kernel does not take this plane");
        scratch = Scratch<float>(threads * pf_sweep_scratch(&light, plan.get()));
    }

    void sweep() {
        require(plan && !of_this_pass.empty(), "no plan, or no pass begun");
        py::gil_scoped_release released;
        pf_sweep(variant, &light, plan.get(), !light.tallies, threads, scratch.data());
    }

    void interact(pf_mode mode, int64_t place) {
        require(threads > 0 && place >= 0 && place < light.block_planes, "no such stage");
        const bool of_two_sweeps = mode == PF_UP || mode == PF_DOWN;
        require(!of_this_pass.empty() && (mode == PF_OBSERVE) == !light.tallies &&
                    (!of_two_sweeps || (light.record && light.block_planes > 1 && !light.between)),
                "the pass that was begun has no such stage");
        py::gil_scoped_release released;
        pf_interact(variant, &light, mode, place, threads);
    }

    // The lengths of the table's arrays on a GPU, by the names of their macros.
    py::dict lengths() const {
        return py::dict(py::arg("MAX_LIGHT_WAVES") = light.light_count,
                        py::arg("MAX_PLASMA_WAVES") = std::max(light.wave_count, 1),
                        py::arg("MAX_COUPLINGS") = std::max(coupling_count, 1),
                        py::arg("MAX_TALLIES") = light.tally_count);
    }

    py::bytes packed() const {
        std::string bytes(reinterpret_cast<const char *>(&light), offsetof(pf_light, lights));
        const auto add = [&](const auto *rows, int count) {
            bytes.append(reinterpret_cast<const char *>(rows), std::max(count, 1) * sizeof *rows);
        };
        add(light.lights, light.light_count);
        add(light.waves, light.wave_count);
        add(light.couplings, coupling_count);
        return bytes;
    }

    bool uniform() const { return light.uniform; }

    bool plain() const { return is_plain(&light) && !has_trapping(&light); }

    bool star() const { return light.star; }

    int64_t recorded() const { return recorded_planes(&light, PF_UP); }

  private:
    Shape planes_of_light(int64_t count) const {
        return {count, 2 * light.polarisations, light.pitch};
    }

    template <typename T> T *hold(const py::dict &from, const char *name, const Shape &shape) {
        held.push_back(from[name]);
        return address<T>(held.back(), shape, name, on_gpu);
    }

    template <typename T>
    T *hold_if_given(const py::dict &from, const char *name, const Shape &shape) {
        return from[name].is_none() ? nullptr : hold<T>(from, name, shape);
    }

    static pf_carrier carrier(const py::object &given) {
        const auto number = [&](const char *name) { return given.attr(name).cast<float>(); };
        return {number("frequency"), number("kx"), number("ky"), number("direction")};
    }

    void add_light(const py::dict &given) {
        require(light.light_count < PF_MAX_LIGHT_WAVES, "too many light waves");
        pf_light_wave &made = light.lights[light.light_count++];
        const int64_t blocks = (light.planes + light.block_planes - 1) / light.block_planes;
        made.slots = shape_of(given["ring"]).at(0);
        made.planes = hold<float>(given, "ring", planes_of_light(made.slots));
        made.position = hold<const int64_t>(given, "position", {blocks});
        made.path = hold<const double>(given, "path", {light.planes, PF_PATH_ROWS});
        made.reach = given["reach"].cast<int64_t>();
        made.carrier = carrier(given["carrier"]);
        const auto tilt = given["tilt"].cast<std::array<double, 2>>();
        std::copy(tilt.begin(), tilt.end(), made.tilt);
        made.of_beams = given["of_beams"].cast<bool>();
        made.cutoff = given["cutoff"].cast<float>();
        require(made.slots > 0 && reinterpret_cast<std::uintptr_t>(made.planes) % 64 == 0,
                "a ring is empty or not aligned");
        for (int64_t block = 0; block < blocks && !on_gpu; block++)
            require(made.position[block] >= 0 && made.position[block] < made.slots,
                    "a block's position is outside its ring");
        if (made.carrier.direction > 0) {
            require(++light.forward_lights == light.light_count, "forward light must come first");
            forward_planes.push_back(made.planes);
        } else if (light.block_planes > 1) {
            made.kept = hold<float>(given, "kept", planes_of_light(light.planes));
        }
    }

    void add_wave(const py::dict &given, int64_t row) {
        require(light.wave_count < PF_MAX_PLASMA_WAVES, "too many plasma waves");
        pf_plasma_wave &made = light.waves[light.wave_count++];
        made.poles = int(shape_of(given["amplitude"]).at(1) / 2);
        require(made.poles >= 1 && made.poles <= PF_MAX_POLES, "a wave has too many poles");
        made.amplitude =
            hold<float>(given, "amplitude", {light.planes, 2 * made.poles, light.pitch});
        set_shapes(light.wave_count - 1, given["shapes"]);
        made.coefficients =
            hold<const float>(given, "coefficients", {light.planes, PF_WAVE_ROWS, row});
        made.trapping =
            hold_if_given<const float>(given, "trapping", {light.planes, PF_TRAP_ROWS, row});
        if (made.trapping)
            made.trapped = hold<float>(given, "trapped", {light.planes, 1, light.pitch});
        made.live = hold<const bool>(given, "live", {light.planes});
        made.upper = carrier(given["upper"]);
        made.lower = carrier(given["lower"]);
        made.saturation = given["saturation"].cast<float>();
        made.length = given["length"].cast<float>();
        made.between = given["between"].cast<bool>();
        light.halved |= made.between;
        made.turns_light = given["turns_light"].cast<bool>();
        made.noisy = given["noisy"].cast<bool>();
        made.stream = given["stream"].cast<uint32_t>();
        made.ion_wave = !given["quanta_row"].is_none();
        made.quanta_row = made.ion_wave ? given["quanta_row"].cast<int>() : 0;
        require(made.quanta_row >= 0 && made.quanta_row < light.deposit_rows, "no such deposit");
        made.tally = given["tally"].cast<int>();
        require(!made.tally || (std::abs(made.tally) >= PF_TALLIES &&
                                std::abs(made.tally) < light.tally_count),
                "no such tally");
        made.first_coupling = coupling_count;
        bool forward = true;
        for (const auto &[pump, daughter, mismatch, overlap] :
             given["couplings"].cast<Couplings>()) {
            require(coupling_count < PF_MAX_COUPLINGS, "too many couplings");
            require(std::min(pump, daughter) >= 0 && std::max(pump, daughter) < light.light_count &&
                        pump != daughter,
                    "a coupling needs two light waves of the table");
            pf_coupling &pair =
                light.couplings[coupling_count++] = {pump, daughter, nullptr, nullptr};
            if (!mismatch.is_none()) {
                require(coupling_count > made.first_coupling + 1, "a wave's first beat is its own");
                const Shape shape = {light.planes, PF_MISMATCH_ROWS};
                pair.mismatch = address<const float>(mismatch, shape, "mismatch", on_gpu);
                held.push_back(mismatch);
            }
            if (!overlap.is_none()) {
                const Shape shape = {light.planes, PF_OVERLAP_ROWS};
                pair.overlap = address<const float>(overlap, shape, "overlap", on_gpu);
                held.push_back(overlap);
                light.star = false;
            }
            require(!made.between ||
                        (light.lights[pump].of_beams && light.lights[daughter].of_beams),
                    "only the beams meet between the planes");
            forward &= is_forward(&light, pump) && is_forward(&light, daughter);
            light.star &=
                pump == 0 && daughter == light.wave_count && !light.lights[daughter].of_beams;
        }
        made.coupling_count = coupling_count - made.first_coupling;
        require(made.coupling_count > 0, "a plasma wave needs a coupling");
        light.star &= made.coupling_count == 1;
        require(!forward || ++light.forward_waves == light.wave_count,
                "the waves that couple only forward light must come first");
    }

    void begin(pf_mode mode, int64_t turns, py::object arrays, py::object record,
               py::object deposits) {
        require(turns >= 0, "rings turn forward");
        const auto given = [&](const py::object &array, const Shape &shape, const char *name) {
            return array.is_none() ? nullptr : address<float>(array, shape, name, on_gpu);
        };
        const int64_t recorded = light.planes * recorded_planes(&light, mode);
        light.record = given(record, planes_of_light(recorded), "record");
        light.deposits =
            given(deposits, {light.planes, light.deposit_rows, light.pitch}, "deposits");
        for (int wave = 0; wave < light.light_count; wave++)
            light.lights[wave].turn = turns % light.lights[wave].slots;
        of_this_pass = {std::move(arrays), std::move(record), std::move(deposits)};
    }

    pf_light light = {};
    int coupling_count = 0;
    const bool on_gpu;
    std::vector<float *> forward_planes;
    std::vector<py::object> held, of_this_pass;
    py::object held_shapes[PF_MAX_PLASMA_WAVES];
    pf_variant variant = PF_BASELINE;
    int threads = 0;
    std::unique_ptr<pf_diffraction, void (*)(pf_diffraction *)> plan{nullptr, pf_diffraction_free};
    Scratch<float> scratch;
    std::vector<Scratch<float>> shares;
};

void power(const std::string &variant, py::handle planes, py::handle sums, int threads) {
    const Shape shape = shape_of(planes);
    require(shape.size() == 3 && shape[1] % 2 == 0 && shape[2] % PF_MAX_LANES == 0 && threads > 0,
            "not planes");
    const float *from = address<const float>(planes, shape, "planes");
    double *to = address<double>(sums, {shape[0]}, "sums");
    const pf_variant chosen = variant_or_scalar(variant);
    py::gil_scoped_release released;
    pf_power(chosen, from, shape[0], shape[1] * shape[2], threads, to);
}

const Subject subject([](py::module_ &module) {
    py::enum_<pf_mode>(module, "Mode")
        .value("CLASSICAL", PF_CLASSICAL)
        .value("UP", PF_UP)
        .value("DOWN", PF_DOWN)
        .value("OBSERVE", PF_OBSERVE);
    py::class_<Light>(module, "Light")
        .def(py::init<const py::dict &, const py::list &, const py::list &, bool>())
        .def("use_cpu", &Light::use_cpu)
        .def("plan_diffraction", &Light::plan_diffraction)
        .def("begin_step", &Light::begin_step)
        .def("begin_observing", &Light::begin_observing)
        .def_property_readonly("uniform", &Light::uniform)
        .def_property_readonly("plain", &Light::plain)
        .def_property_readonly("star", &Light::star)
        .def_property_readonly("recorded", &Light::recorded, "Planes in the record, for each z.")
        .def_property_readonly("lengths", &Light::lengths)
        .def("set_shapes", &Light::set_shapes)
        .def("keep_shares", &Light::keep_shares)
        .def("set_between", &Light::set_between)
        .def("end", &Light::end)
        .def("sweep", &Light::sweep, "The whole pass, fused.")
        .def("interact", &Light::interact, "One stage of local physics.")
        .def("packed", &Light::packed, "The pf_light, as the argument of a GPU kernel.");
    module.def("plane_power", power, "Write the sum of |b|^2 over each plane to `sums`.");
});

} // namespace bind_light
