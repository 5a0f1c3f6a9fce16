"""The exact linear gain of plane waves, without collisions. It shares nothing with pyf3d.

    G = integral of k^2 |a_0|^2 Im K(w_0 - w_1 - k u, k) / (4 |k_1z|) dz

Lengths are in um, times in ps, temperatures in keV, and densities in n/nc of 351 nm light.
"""

import numpy as np
from scipy.integrate import quad
from scipy.interpolate import CubicSpline
from scipy.special import kve, wofz

C, REST_ENERGY, PER_AMU = 299.792458, 510.999, 1822.888
WAVELENGTH = 0.351
LASER = 2 * np.pi * C / WAVELENGTH
ELEMENTS = {"H": (1, 1.008), "He": (2, 4.0026), "C": (6, 12.011)}  # charge and mass


def maxwellian(speed, thermal):
    """(k lambda_D)^2 chi at this phase speed."""
    zeta = speed / (np.sqrt(2) * thermal)
    return 1 + 1j * np.sqrt(np.pi) * zeta * wofz(zeta)


def juttner(speed, thermal):
    """The same for relativistic electrons, at several speeds below that of light."""
    mu = (C / thermal) ** 2

    def slope(beta):
        gamma = (1 - beta**2) ** -0.5
        weight = (2 + 2 * mu * gamma + (mu * gamma) ** 2) / (2 * mu**2 * kve(2, mu))
        return beta * weight * np.exp(mu * (1 - gamma))

    betas = np.linspace(np.min(speed), np.max(speed), 200) / C
    principal = [quad(slope, -0.99, 0.99, weight="cauchy", wvar=beta)[0] for beta in betas]
    return CubicSpline(betas, principal)(speed / C) + 1j * np.pi * slope(speed / C)


def gain_rate(wavelength, intensity, ne, Te, Ti, ions, uz=0.0, angle=None, electrons=maxwellian):
    """Per um along z, for light of this vacuum wavelength that goes back along the pump. With an
    `angle` in degrees, the pump and the light go forward at half of it to each side of z."""
    light, wp = 2 * np.pi * C / wavelength, LASER * np.sqrt(ne)
    k0, k1 = np.sqrt(LASER**2 - wp**2) / C, np.sqrt(light**2 - wp**2) / C
    between = np.pi if angle is None else np.radians(angle)
    cosine = 1.0 if angle is None else np.cos(between / 2)
    k = np.sqrt(k0**2 + k1**2 - 2 * k0 * k1 * np.cos(between))
    speed, thermal = (LASER - light) / k - uz, C * np.sqrt(Te / REST_ENERGY)
    screening = (wp / (k * thermal)) ** 2
    chi_e, chi_i = screening * electrons(speed, thermal), 0
    charges = sum(count * ELEMENTS[symbol][0] for symbol, count in ions.items())
    for symbol, count in ions.items():
        charge, mass = ELEMENTS[symbol]
        own = C * np.sqrt(Ti / (REST_ENERGY * mass * PER_AMU))
        chi_i = chi_i + screening * count * charge**2 / charges * Te / Ti * maxwellian(speed, own)
    response = chi_e * (1 + chi_i) / (1 + chi_e + chi_i)
    quiver = intensity * WAVELENGTH**2 / 1.368e18 * LASER / (C * k0 * cosine)
    return k**2 * quiver * response.imag / (4 * k1 * cosine)
