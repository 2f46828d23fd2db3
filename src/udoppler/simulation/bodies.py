"""Limb kinematics: the forward speed of each scattering part of a walking body."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from udoppler.core.arrays import Array

GRAVITY_M_S2 = 9.81


@dataclass(frozen=True)
class Motion:
    """`speed_m_s` is (part, time), and `amplitude` is each part's echo."""

    speed_m_s: Array
    amplitude: Array


def _foot(cycle: Array, duty: float) -> Array:
    """A foot's speed as a multiple of the body's: still on the ground, then a smooth swing. Its mean is 1."""
    swing = ((cycle % 1) - duty).clip(0) / (1 - duty)
    return np.asarray((1 - np.cos(2 * np.pi * swing)) / (1 - duty))


def _cycle(time_s: Array, speed_m_s: float, leg_m: float, rng: np.random.Generator) -> Array:
    """Strides taken. Stride length follows Alexander's rule for the Froude number, and wanders a little."""
    stride_m = 2.3 * leg_m * (speed_m_s**2 / (GRAVITY_M_S2 * leg_m)) ** 0.3 * rng.uniform(0.9, 1.1)
    return np.asarray(time_s * speed_m_s / stride_m + rng.random() + 0.05 * np.sin(time_s * rng.uniform(0.5, 1.5)))


def _leg(trunk: Array, foot: Array) -> list[Array]:
    """Thigh, shin and foot: the lower the part, the more it follows the foot."""
    return [trunk + share * (foot - trunk) for share in (0.2, 0.55, 0.9)]


def person(time_s: Array, rng: np.random.Generator) -> Motion:
    speed_m_s = rng.uniform(0.7, 1.8)
    cycle = _cycle(time_s, speed_m_s, rng.uniform(0.75, 1.0), rng)
    trunk = 1 + rng.uniform(0.07, 0.16) * np.cos(4 * np.pi * cycle)
    duty, arm_swing = rng.uniform(0.56, 0.63), rng.uniform(0.2, 0.8)
    parts, amplitudes = [trunk, 1 + 0.6 * (trunk - 1)], [1.0, 0.35]
    for side in (0.0, 0.5):
        arm = arm_swing * np.cos(2 * np.pi * (cycle + side - 0.3))
        parts += [*_leg(trunk, _foot(cycle + side, duty)), trunk + 0.4 * arm, trunk + arm]
        amplitudes += [0.45, 0.35, 0.18, 0.25, 0.18]
    return Motion(speed_m_s * np.array(parts), np.array(amplitudes))


def quadruped(time_s: Array, rng: np.random.Generator) -> Motion:
    leg_m, speed_m_s = rng.uniform(0.3, 0.85), rng.uniform(0.6, 2.0)
    cycle = _cycle(time_s, speed_m_s, leg_m, rng)
    trots = speed_m_s**2 / (GRAVITY_M_S2 * leg_m) > 0.5
    footfalls, duty = ((0, 0.5, 0.52, 0.02), 0.48) if trots else ((0, 0.5, 0.22, 0.72), rng.uniform(0.58, 0.68))
    trunk = 1 + rng.uniform(0.02, 0.08) * np.cos(4 * np.pi * cycle)
    head = trunk + rng.uniform(0.05, 0.2) * np.sin(4 * np.pi * cycle)
    parts, amplitudes = [trunk, head], [1.0, 0.4]
    for footfall in footfalls:
        parts += _leg(trunk, _foot(cycle + footfall, duty))
        amplitudes += [0.28, 0.18, 0.1]
    return Motion(speed_m_s * np.array(parts), np.array(amplitudes))


BODIES: dict[str, Callable[[Array, np.random.Generator], Motion]] = {"animal": quadruped, "human": person}
