"""CSV and text recordings, as instruments and spreadsheets write them."""

import numpy as np
import pandas as pd
import pytest
from helpers import pairs
from recorders import RATE, assert_reads, described, refusal, scene

import udoppler

IQ = (scene() * 1000).round(2)
TIME_S = np.arange(len(IQ)) / RATE


def lines(form, head="", times_s=TIME_S, iq=IQ):
    rows = enumerate(zip(times_s, iq, strict=True))
    return head + "".join(
        form.format(n=n, s=s, ms=1e3 * s, us=1e6 * s, i=z.real, q=z.imag) + "\n" for n, (s, z) in rows
    )


TIMED = {
    "seconds": lines("{s:.6f},{i:.2f},{q:.2f}", "time,I,Q\n"),
    "no header": lines("{s:.6e} {i:.2f} {q:.2f}"),
    "Q first, among others": lines("{q:.2f},walk,{i:.2f},{s:.6f},21.5", "Q,label,I,t,temperature\n"),
    "Keysight": lines("{s:+.5E},{i:+.4E},{q:+.4E}", "x-axis,1,2\nsecond,Volt,Volt\n", TIME_S - 1),
    "Rigol": lines("{n},{i:.2f},{q:.2f},", "X,CH1,CH2,Start,Increment,\nSequence,Volt,Volt,-1.0e+00,6.25e-04\n"),
    "Tektronix": lines("{s:.6f},{i:.2f},{q:.2f}", "Model,MSO54\nRecord Length,3200\nGain,1,2\n\nTIME,CH1,CH2\n"),
    "PicoScope": lines("{ms:.3f};{i:.2f};{q:.2f}", "Zeit;Kanal A;Kanal B\n(ms);(mV);(mV)\n\n").replace(".", ","),
    "Arduino's millis": "2,7\n" + lines("{ms:.0f},{i:.2f},{q:.2f}", "millis,a,b\n") + "20",
    "micros": lines("{us:.0f}\t{i:.2f}\t{q:.2f}", "\ufefftime_us\tI\tQ\n").replace("\n", "\r\n"),
    "row numbers": pd.DataFrame({"t": TIME_S, "re": IQ.real, "im": IQ.imag}).to_csv(),
}
UNTIMED = {
    "plain": lines("{i:.2f}, {q:.2f}"),
    "quoted": lines('"{i:.2f}","{q:.2f}"'),
    "serial monitor": lines("12:00:01.250 -> I:{i:.2f},Q:{q:.2f}"),
    "minus signs": lines("{i:.2f},{q:.2f}").replace("-", "\N{MINUS SIGN}"),
    "MATLAB": lines("{i:.2f}{q:+.2f}i"),
    "NumPy": lines(" ({i:.4e}{q:+.4e}j)", "# iq\n"),
    "pandas": pd.DataFrame(pairs(IQ)).to_csv(index=False),
    "unitless milliseconds": lines("{ms:.0f},{i:.2f},{q:.2f}"),
}


@pytest.mark.parametrize("name", [*TIMED, *UNTIMED])
def test_columns_give_the_samples_and_the_rate(tmp_path, name):
    described(tmp_path, **({} if name in TIMED else {"pulse_rate_hz": RATE}))
    (tmp_path / "a.csv").write_bytes((TIMED | UNTIMED)[name].encode())
    dataset = udoppler.read(tmp_path / "a.csv")
    assert dataset.radar.pulse_rate_hz == RATE
    np.testing.assert_allclose(dataset.samples(0), IQ, atol=0.01)


def test_one_column_beside_a_scopes_settings_is_a_real_signal(tmp_path):
    (tmp_path / "a.csv").write_text(lines(",,,{s:.6f},{i:.2f},").replace(",,,", "Record Length,3.2e3,,", 1))
    dataset = udoppler.read(tmp_path)
    assert (dataset.radar.directionless, dataset.radar.pulse_rate_hz) == (True, RATE)
    np.testing.assert_allclose(dataset.samples(0), IQ.real, atol=0.01)


def test_missing_lines_are_a_gap_of_zeros(tmp_path):
    kept = (TIME_S < 0.5) | (TIME_S >= 1)
    (tmp_path / "a.txt").write_text(lines("{s:.6f},{i:.2f},{q:.2f}", "", TIME_S[kept], IQ[kept]))
    samples = assert_reads(tmp_path).samples(0)
    np.testing.assert_allclose(samples[kept], IQ[kept], atol=0.01)
    assert not samples[~kept][1:-1].any()


@pytest.mark.parametrize("with_axes", [False, True])
def test_a_matrix_is_a_spectrogram(tmp_path, with_axes):
    decibels = np.random.default_rng(0).uniform(-40, 40, (32, 50)).round(2)
    table = pd.DataFrame(decibels, np.arange(-16, 16) * 12.5, np.arange(50) / 25)
    table.to_csv(tmp_path / "a.csv", header=with_axes, index=with_axes)
    assert 'kind = "spectrogram"' in refusal(tmp_path)
    described(tmp_path, axes=["doppler", "time"], scale="db", zero_doppler="first")
    np.testing.assert_allclose(udoppler.read(tmp_path).samples(0), decibels.T, atol=1e-4)


def test_named_columns_pair_up_as_channels(tmp_path):
    (tmp_path / "a.csv").write_text(lines("{s:.6f},{i},{q},{q},{i}", "time,A,B,C,D\n"))
    assert 'columns = ["A", "B"]' in refusal(tmp_path)
    described(tmp_path, columns=["D", "C", "B", "A"])
    np.testing.assert_allclose(udoppler.read(tmp_path).samples(0), np.stack([IQ, 1j * IQ.conj()], 1), atol=0.01)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (TIMED["seconds"].replace("\n0.500000,", "\n0.500000,ovf"), "line 802"),
        (TIMED["seconds"].replace("\n0.000625,", "\nn/a,"), "line 3"),
        ("file,label,start\n" + "a.wav,walk,1.5\n" * 20, "no `path` column"),
        (UNTIMED["unitless milliseconds"], "unit"),
        (TIMED["seconds"] + TIMED["seconds"].partition("\n")[2], "do not rise"),
    ],
    ids=["word", "early word", "list", "unit", "restart"],
)
def test_doubtful_text_is_refused_by_its_cause(tmp_path, text, cause):
    (tmp_path / "a.csv").write_text(text)
    assert cause in refusal(tmp_path / "a.csv")
