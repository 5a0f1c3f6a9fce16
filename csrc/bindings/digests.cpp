#include <array>

#include "bindings/address.hpp"

extern "C" {
#include "digests/sums.h"
}

namespace bind_digests {

std::array<int64_t, 3> digest_sums(py::handle values, const std::array<int64_t, 3> &start) {
    const Shape shape = shape_of(values);
    if (shape.size() != 3)
        throw py::value_error("values must have three axes");
    pf_box_values box = {nullptr,
                         py::isinstance<py::array_t<float>>(values),
                         {shape[0], shape[1], shape[2]},
                         {start[0], start[1], start[2]}};
    if (box.single)
        box.values = address<const float>(values, shape, "values");
    else
        box.values = address<const double>(values, shape, "values");
    py::gil_scoped_release released;
    const pf_digest_sums sums = pf_sum_box(&box);
    return {int64_t(sums.plain), int64_t(sums.weighted[0]), int64_t(sums.weighted[1])};
}

const Subject subject([](py::module_ &module) {
    module.def("digest_sums", digest_sums, "The three sums of a box of values that starts there.");
});

} // namespace bind_digests
