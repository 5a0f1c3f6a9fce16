#include <complex>
#include <optional>

#include "bindings/kinetics.hpp"
#include "bindings/module.hpp"

extern "C" {
#include "kinetic/resonance.h"
}

namespace bind_kinetic {

using Column = py::array_t<double, py::array::c_style>;
using Weights = std::optional<Column>;

pf_kinetic_zones zones_of(const Kinetics &kinetics, const Column &k, const Column &ne,
                          const Column &Te, const Column &Ti, const Column &nu_ei,
                          const Weights &weights) {
    for (const Column *column : {&ne, &Te, &Ti, &nu_ei})
        if (column->size() != k.size())
            throw py::value_error("the zones' arrays differ in size");
    const py::ssize_t species = kinetics.ions.size();
    if (weights && (species > PF_MOST_SPECIES || weights->size() != k.size() * species))
        throw py::value_error("the weights do not fit the zones and the species");
    return {size_t(k.size()),
            k.data(),
            ne.data(),
            Te.data(),
            Ti.data(),
            nu_ei.data(),
            weights ? weights->data() : nullptr};
}

py::array_t<std::complex<double>> response(const Kinetics &kinetics, const Column &omega,
                                           const Column &k, const Column &ne, const Column &Te,
                                           const Column &Ti, const Column &nu_ei,
                                           const Weights &weights) {
    const pf_kinetic_zones zones = zones_of(kinetics, k, ne, Te, Ti, nu_ei, weights);
    if (omega.size() != k.size())
        throw py::value_error("omega and the zones' arrays differ in size");
    py::array_t<std::complex<double>> result(k.size());
    double *pairs = reinterpret_cast<double *>(result.mutable_data());
    {
        py::gil_scoped_release released;
        pf_coupling_response(&kinetics.mixture, &zones, omega.data(), pairs);
    }
    return result;
}

Column resonances(Kinetics &kinetics, bool langmuir, bool tabulated, const Column &k,
                  const Column &ne, const Column &Te, const Column &Ti, const Column &nu_ei,
                  const Weights &weights) {
    const pf_kinetic_zones zones = zones_of(kinetics, k, ne, Te, Ti, nu_ei, weights);
    const pf_wave wave = langmuir ? PF_LANGMUIR_WAVE : PF_ION_WAVE;
    Column result({py::ssize_t(4), k.size()});
    double *rows = result.mutable_data();
    const size_t n = zones.count;
    const pf_resonances out = {rows, rows + n, rows + 2 * n, rows + 3 * n};
    pf_peak_table *table =
        tabulated && (langmuir || !weights) ? kinetics.peaks[wave].get() : nullptr;
    {
        py::gil_scoped_release released;
        if (!pf_resonate(&kinetics.mixture, wave, table, &zones, &out))
            throw std::bad_alloc();
    }
    return result;
}

py::arg exact(const char *name) { return py::arg(name).noconvert(); }

const Subject subject([](py::module_ &module) {
    module.attr("MOST_VARYING_SPECIES") = int(PF_MOST_SPECIES);
    py::class_<Kinetics>(module, "Kinetics")
        .def(py::init<const std::vector<std::pair<double, double>> &, double, double, double>(),
             py::arg("weights_and_masses"), py::arg("wp2_per_density"), py::arg("ve2_per_kev"),
             py::arg("warmth_per_kev"))
        .def("response", response, exact("omega"), exact("k"), exact("ne"), exact("Te"),
             exact("Ti"), exact("nu_ei"), py::arg("weights") = py::none(), "K(omega) of each zone.")
        .def("resonances", resonances, py::arg("langmuir"), py::arg("tabulated"), exact("k"),
             exact("ne"), exact("Te"), exact("Ti"), exact("nu_ei"), py::arg("weights") = py::none(),
             "Rows of w_r, nu, nu Im K(w_r) and dw_r/dk, with a column per zone.");
});

} // namespace bind_kinetic
