import numpy as np
import pytest

import udoppler
from udoppler.simulation.bodies import BODIES

TIME_S = np.arange(0, 30, 0.01)


@pytest.mark.parametrize(("label", "legs"), [("human", 2), ("animal", 4)])
def test_limbs_keep_up_with_the_body_and_feet_nearly_stop(label, legs):
    speed = BODIES[label](TIME_S, np.random.default_rng(0)).speed_m_s
    np.testing.assert_allclose(speed.mean(1), speed[0].mean(), rtol=0.04)
    assert (np.quantile(speed, 0.4, axis=1) < 0.15 * speed[0].mean()).sum() == legs


def test_seeds_give_other_sites_and_a_seed_repeats(tmp_path):
    first, again, other = (
        udoppler.read(udoppler.simulate(tmp_path / name, sites=2, recordings=1, seed=seed))
        for name, seed in (("a", 0), ("b", 0), ("c", 1))
    )
    assert first.fingerprint == again.fingerprint
    assert not set(first.table.site) & set(other.table.site)
    assert first.classes == ["animal", "human"] and first.is_background.sum() == 2
