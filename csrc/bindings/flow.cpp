#include "bindings/address.hpp"
#include "bindings/scratch.hpp"

#include <array>
#include <cstdint>
#include <tuple>

extern "C" {
#include "flow/fluid.h"
}

namespace bind_flow {

using Extent = std::array<int64_t, 3>;
using Arrays = std::vector<py::object>;
using Ion = std::tuple<float, float, float, int>;

// None is zeros. An array that is only read may have length 1 along an axis.
pf_view view_of(py::handle object, const Extent &shape, bool written = false,
                bool any_order = false) {
    pf_view view = {};
    if (object.is_none() && !written)
        return view;
    if (!py::isinstance<py::array_t<float, 0>>(object))
        throw py::value_error("the flow needs arrays of float32");
    auto array = py::reinterpret_borrow<py::array>(object);
    if (array.ndim() != 3 || (written && !array.writeable()))
        throw py::value_error("the flow needs arrays over (z, y, x), writable if they change");
    for (int axis = 0; axis < 3; axis++) {
        const int64_t length = array.shape(axis), bytes = length > 1 ? array.strides(axis) : 0;
        const bool fits = length == shape[axis] || (length == 1 && !written);
        if (!fits || bytes < 0 || bytes % 4 || (written && length > 1 && !bytes))
            throw py::value_error("an array does not fit the flow's box");
        view.stride[axis] = bytes / 4;
    }
    if (view.stride[2] > 1 && !any_order)
        throw py::value_error("the flow needs contiguous rows");
    view.at = static_cast<float *>(const_cast<void *>(array.data()));
    return view;
}

// It keeps its arrays alive.
class Fluid {
  public:
    Fluid(const Extent &box, const Arrays &high, const Arrays &low, const Arrays &background,
          const std::vector<Ion> &ions, bool isothermal, bool held, const std::string &name,
          int threads)
        : shape(box), kept{high, low, background}, variant(variant_named(name)) {
        const size_t fields = high.size(), species = ions.size();
        const bool pure = fields == PF_SHARES && species == 1;
        if (species < 1 || species > PF_MOST_MATERIALS || fields > PF_MOST_FIELDS ||
            (!pure && fields < PF_SHARES + species) || low.size() != fields ||
            background.size() != fields || threads < 1 || box[0] < 1 || box[1] < 1 || box[2] < 1)
            throw py::value_error("the fluid's fields do not fit its species");
        std::copy(box.begin(), box.end(), fluid.shape);
        fluid.fields = int(fields), fluid.species = int(species), fluid.threads = threads;
        fluid.isothermal = isothermal, fluid.held = held;
        for (size_t f = 0; f < fields; f++) {
            const bool evolves = !low[f].is_none();
            fluid.high[f] = view_of(high[f], shape, evolves);
            fluid.low[f] = view_of(low[f], shape, evolves);
            fluid.background[f] = view_of(background[f], shape);
        }
        for (size_t s = 0; s < species; s++) {
            const auto [mass, charge, exchange, field] = ions[s];
            if (field < 0 || field >= fluid.fields)
                throw py::value_error("a species' charge is not among the fields");
            fluid.ions[s] = {mass, charge, exchange, field};
        }
    }

    // `halos` is empty, or holds those of the high parts, low parts, light and background.
    void sweep(int axis, int boundary, int64_t start, int64_t length, float step, py::object light,
               int holding, bool spares_ripples, const Arrays &halos) const {
        const int fields = fluid.fields;
        if (axis < 0 || axis > 2 || boundary < 0 || boundary > PF_WALL || start < 0 ||
            start + shape[axis] > length || holding < 0 || holding > PF_DEPARTURE ||
            (holding && !fluid.held) || (holding == PF_DEPARTURE && fields > PF_SHARES) ||
            halos.size() != size_t(shape[axis] < length ? 3 * fields + 1 : 0))
            throw py::value_error("the sweep does not fit the box");
        pf_axis_sweep along = {};
        along.axis = axis, along.boundary = pf_boundary(boundary);
        along.start = start, along.length = length, along.step = step;
        along.light = view_of(light, shape), along.holding = pf_holding(holding);
        along.spares_ripples = spares_ripples;
        if (!halos.empty()) {
            Extent ends = shape;
            ends[axis] = 2 * PF_FLOW_HALO;
            const auto halo = [&](const pf_view &inside, int index) {
                if (inside.at && halos[index].is_none())
                    throw py::value_error("a halo is missing");
                return view_of(halos[index], ends, false, true);
            };
            for (int f = 0; f < fields; f++) {
                along.high_halo[f] = halo(fluid.high[f], f);
                along.low_halo[f] = halo(fluid.low[f], fields + f);
                if (holding)
                    along.background_halo[f] = halo(fluid.background[f], 2 * fields + 1 + f);
            }
            along.light_halo = halo(along.light, 2 * fields);
        }
        py::gil_scoped_release released;
        const Scratch<float> scratch(fluid.threads * pf_flow_scratch(&fluid, axis));
        PF_SELECT(variant, pf_flow_sweep)(&fluid, &along, scratch.data());
    }

    py::array_t<double> survey(py::object light, const std::array<float, 3> &per_length) const {
        const pf_view view = view_of(light, shape);
        py::array_t<double> rows(Shape{shape[0], PF_SUMS + fluid.fields});
        double *const out = rows.mutable_data();
        {
            py::gil_scoped_release released;
            PF_SELECT(variant, pf_flow_survey)(&fluid, &view, per_length.data(), out);
        }
        return rows;
    }

    void deposit(py::object electron_heat, py::object ion_heat,
                 const std::array<py::object, 3> &force, float dt, float collisions,
                 float coulomb_log, float log_offset) const {
        if (!electron_heat.is_none())
            must_evolve(PF_TE);
        for (int axis = 0; fluid.low[PF_TI].at && axis < 3; axis++)
            must_evolve(PF_UZ + axis);
        const pf_sources sources = {
            view_of(electron_heat, shape),
            view_of(ion_heat, shape),
            {view_of(force[0], shape), view_of(force[1], shape), view_of(force[2], shape)},
            dt,
            collisions,
            coulomb_log,
            log_offset};
        py::gil_scoped_release released;
        PF_SELECT(variant, pf_flow_deposit)(&fluid, &sources);
    }

    void add(int field, py::object change) const {
        must_evolve(field);
        const pf_view view = view_of(change, shape);
        py::gil_scoped_release released;
        PF_SELECT(variant, pf_flow_add)(&fluid, field, &view);
    }

    void settle(int field, py::object before) const {
        must_evolve(field);
        const pf_view view = view_of(before, shape, true);
        py::gil_scoped_release released;
        PF_SELECT(variant, pf_flow_settle)(&fluid, field, &view);
    }

    void lead(int field, py::object before, py::object earlier) const {
        must_evolve(field);
        const pf_view view = view_of(before, shape, true);
        const pf_view change = view_of(earlier, shape, !earlier.is_none());
        py::gil_scoped_release released;
        PF_SELECT(variant, pf_flow_lead)(&fluid, field, &view, &change);
    }

    void ripples(int64_t first, py::object means, const Arrays &values) const {
        const pf_ripples some = ripples_of(first, means, values);
        py::gil_scoped_release released;
        PF_SELECT(variant, pf_flow_ripples)(&fluid, &some);
    }

    void damp(int64_t first, py::object means, const Arrays &changes) const {
        const pf_ripples some = ripples_of(first, means, changes);
        for (int field = PF_TI; field <= PF_UX; field++)
            must_evolve(field);
        py::gil_scoped_release released;
        PF_SELECT(variant, pf_flow_damp)(&fluid, &some);
    }

  private:
    void must_evolve(int field) const {
        if (field < 0 || field >= fluid.fields || !fluid.low[field].at)
            throw py::value_error("this field does not evolve");
    }

    pf_ripples ripples_of(int64_t first, py::handle means, const Arrays &values) const {
        const int64_t count = py::len(means);
        if (first < 0 || first + count > shape[0] || values.size() != 3)
            throw py::value_error("the ripples do not fit the box");
        pf_ripples some = {first, count, address<const float>(means, {count, 3}, "means"), {}};
        for (int axis = 0; axis < 3; axis++)
            some.values[axis] = view_of(values[axis], {count, shape[1], shape[2]}, true);
        return some;
    }

    Extent shape;
    std::array<Arrays, 3> kept;
    pf_variant variant;
    pf_fluid fluid = {};
};

const Subject subject([](py::module_ &module) {
    py::class_<Fluid>(module, "Fluid", "The kernels of csrc/flow/fluid.h, on one rank's fields.")
        .def(py::init<const Extent &, const Arrays &, const Arrays &, const Arrays &,
                      const std::vector<Ion> &, bool, bool, const std::string &, int>())
        .def("sweep", &Fluid::sweep)
        .def("survey", &Fluid::survey)
        .def("deposit", &Fluid::deposit)
        .def("add", &Fluid::add)
        .def("settle", &Fluid::settle)
        .def("lead", &Fluid::lead)
        .def("ripples", &Fluid::ripples)
        .def("damp", &Fluid::damp);
});

} // namespace bind_flow
