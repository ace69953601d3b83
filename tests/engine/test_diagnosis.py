"""What the reason of a wrong result says, and what is kept of the output."""

import numpy as np
import pytest
from hypothesis import given, settings, strategies as st

from uvkbench import Expected, Output
from uvkbench.engine.checking.expectation import Expectation
from uvkbench.engine.checking.patterns import pattern
from uvkbench.engine.running.poisons import UNWRITTEN
from uvkbench.model import wrong_output
from uvkbench.model.error_map import error_map

at = np.s_


def marked(shape, *places, flat=None):
    wrong = np.zeros(shape, bool)
    for place in places:
        wrong[place] = True
    wrong.reshape(-1)[flat or at[:0]] = True
    return wrong


def fault(got, expected, error=0, **output):
    expectation = Expectation(Output(got.shape, got.dtype, **output), Expected(expected, error))
    return expectation.fault(got.reshape(-1), UNWRITTEN[0])


def counting(shape, dtype="f4"):
    return np.arange(1, np.prod(shape) + 1).reshape(shape).astype(dtype)


@pytest.mark.parametrize(
    ("wrong", "words"),
    [
        (marked(1000, at[992:]), "only the tail, the last 8 elements"),
        (marked(1000, at[960:980], at[981:999]), "only the tail, the last 40 elements"),
        (marked(1000, at[64:]), "all but the first 64 elements"),
        (marked(1000, at[:64]), "only the first 64 elements"),
        (marked(1000, at[31::32]), "only every 32nd element, starting at 31"),
        (marked(100, at[::32]), "only every 32nd element, starting at 0"),
        (marked(9000, [32, 320, 352, 1024, 4096, 8992]), "only every 32nd element, starting at 32"),
        (marked(1000, at[5::111]), "only every 111th element, starting at 5"),
        (~marked(1000, at[::48]), "all but every 48th element, starting at 0"),
        (np.arange(4000) % 64 >= 32, "only elements 32 to 63 of every 64"),
        (np.arange(4000) % 64 % 61 < 3, "all but elements 3 to 60 of every 64"),
        (marked((100, 70), at[5]), "only row 5"),
        (marked((100, 70), at[:, 7]), "only column 7"),
        (marked((100, 70), at[:, 69]), "only column 69, the tail"),
        (marked((100, 70), at[96:]), "only the tail, the last 4 rows"),
        (marked((100, 70), at[1::2]), "only every 2nd row, starting at 1"),
        (marked((100, 70), flat=at[6912:]), "only the tail, the last 88 elements in memory order"),
        (marked((100, 70), flat=at[::32]), "only every 32nd element in memory order, starting at 0"),
        (marked((100, 70), at[96:], at[:, 64:]), "only the edges, outside [0:96, 0:64]"),
        (~marked((100, 70), at[1:-1, 1:-1]), "only the edges, outside [1:99, 1:69]"),
        (~np.tri(40, dtype=bool), "only above the diagonal"),
        (~np.eye(40, dtype=bool), "all but the diagonal"),
        (marked((37, 53), flat=at[-41:]), "only the tail, the last 41 elements in memory order"),
        (np.tri(40, dtype=bool), "only on and below the diagonal"),
        (marked((30, 40, 4), at[..., 3]), "only index 3 of axis 2"),
        (marked((1, 500, 1), at[0, 490:]), "only the tail, the last 10 elements"),
        (marked((100, 70), at[16:32, 16:32]), ""),
        (marked((100, 170), at[96:], at[:, 160:]).reshape(-1), ""),
        (marked((100, 70), at[3:, 5], at[3:, 8], at[3:, 31]), ""),
    ],
)
def test_a_plain_pattern_is_named(wrong, words):
    assert pattern(wrong) == words


@pytest.mark.parametrize("shape", [300, 10_000, (100, 70), (3, 500), (12, 10, 4)])
def test_errors_at_random_have_no_pattern(shape):
    generator = np.random.default_rng(5)
    masks = [generator.random(shape) < share for share in (0.01, 0.05, 0.3, 0.7) for _ in range(20)]
    assert {pattern(wrong) for wrong in masks if wrong.sum() > 1} == {""}


@settings(max_examples=60)
@given(shape=st.lists(st.integers(1, 9), min_size=1, max_size=4), seed=st.integers(0, 999), share=st.floats(0, 1))
def test_the_count_the_index_and_the_region_are_true(shape, seed, share):
    expected, wrong = counting(shape), np.random.default_rng(seed).random(shape) < share
    found, places = fault(expected + wrong / np.float32(2), expected), np.argwhere(wrong)
    assert bool(found) == wrong.any()
    if found:
        assert str(found).startswith(f"{len(places):,} of {wrong.size:,} elements differ: {places[0].tolist()} is")
        assert np.array_equal(found.output.arrays["wrong"], wrong)
    if 1 < len(places) < wrong.size:
        ends = zip(places.min(0), places.max(0), strict=True)
        assert f"[{', '.join(str(a) if a == b else f'{a}:{b + 1}' for a, b in ends)}]" in str(found)


def test_the_largest_errors_stand_beside_the_tolerance():
    got = (expected := counting((10, 7))).copy()
    got[0, 1], got[9, 3] = 3, 77
    assert str(fault(got, expected, atol=0.5, rtol=0.01)) == (
        "2 of 70 elements differ: [0, 1] is 3.0, expected 2.0. They lie in [0:10, 1:4] of the shape (10, 7). "
        "The largest absolute error is 10 at [9, 3], and the largest relative error 0.5 at [0, 1]; "
        "the tolerance, atol=0.5 and rtol=0.01, allows 1.17 at [9, 3]"
    )
    assert "the reference's own bound, allows 0.67 at [9, 3]" in str(fault(got, expected, error=expected / 100))
    assert "is 0.10000000149011612, expected 0.1" in str(fault(np.float32([0.1]), [0.1]))
    assert "absolute error is 1," in str(fault(np.uint64([2**63 + 1]), np.uint64([2**63])))


@pytest.mark.parametrize(
    ("edit", "words"),
    [
        (lambda x: x.T.copy(), "They are the expected values in another order"),
        (lambda x: x * 4, "Each is 4 times what is expected"),
        (lambda x: x - 2.5, "Each is 2.5 less than expected"),
        (lambda x: x * 0, "They are all 0"),
        (lambda x: np.where(x > 60, np.nan, x + 1), "4 of them are NaN"),
        (lambda x: np.where(x > 60, np.inf, x), "They are all infinite"),
    ],
)
def test_what_the_wrong_values_share_is_said(edit, words):
    assert words in str(fault(edit(counting((8, 8))), counting((8, 8))))
    assert words not in str(fault(counting((8, 8)) + 1, counting((8, 8))))


@pytest.mark.parametrize(
    ("got", "expected", "words"),
    [
        (np.float32(np.arange(1, 5) / 7), np.arange(1, 5) / 7, "converted to f32, so the tolerance is too tight"),
        (np.arange(300, 310).astype("u1"), np.arange(300, 310), "Each is the expected value converted to u8. "),
        (np.full(9, 999, "u4"), np.full(9, 1000), "Each is 1 less than expected"),
        (counting(9, "u4") + 10**6 + 1, counting(9, "u4") + 10**6, "Each is 1 more than expected"),
        (np.full(9, UNWRITTEN[0], "u4"), np.ones(9), "They were never written"),
        (counting(9) * np.float32(1.0002), counting(9), "expected 1.0. The largest"),
    ],
)
def test_no_likeness_is_made_up(got, expected, words):
    reason = str(fault(got, expected))
    assert words in reason and "another order" not in reason and "times" not in reason


@pytest.mark.parametrize("dtype", ["u1", "i2", "f2", "u4", "f4", "i8", "f8"])
def test_an_unwritten_tail_of_any_type_has_no_error_figure(dtype):
    expected = counting(96, np.dtype(dtype))
    got = np.resize(np.uint32(UNWRITTEN[:1]), 200).view(expected.dtype)[:96].copy()
    got[:85] = expected[:85]
    assert str(fault(got, expected)).endswith("only the tail, the last 11 elements. They were never written")


def test_bytes_that_equal_the_poison_by_chance_were_written():
    got, expected = np.random.default_rng(0).integers(0, 256, (2, 100_000)).astype("u1")
    assert "never written" not in str(fault(got, expected))


def test_an_element_that_an_in_place_kernel_skips_has_its_initial_value():
    got = np.where(np.arange(50) < 48, 2, 1).astype("f4") * (initial := counting(50))
    assert "They still have their initial values" in str(fault(got, 2 * initial, initial=initial))


def test_a_reference_for_the_start_keeps_the_outputs_rows():
    expectation = Expectation(Output((9, 4)), Expected(counting(8), prefix=True))
    assert "[1, 3] is 0.0" in str(expectation.fault(counting(8) % 8, UNWRITTEN[0]))


def test_records_are_kept_whole():
    expected = np.zeros(5, [("tag", "u4"), ("at", "f4", 3)])
    got = expected.copy()
    got["at"][3, 2] = 1
    found = fault(got, expected)
    assert str(found).startswith("member at: 1 of 15 elements differ: [3, 2] is 1.0")
    assert np.array_equal(found.output.arrays["got"], got) and found.output.arrays["wrong"].tolist() == [0, 0, 0, 1, 0]


@pytest.mark.parametrize("shape", [(50_000,), (500, 100), (2, 25_000), (5, 100, 100)])
@pytest.mark.parametrize("first", [0, 31_234, 49_999])
def test_of_a_large_output_the_part_around_the_first_error_is_kept(shape, first, monkeypatch):
    monkeypatch.setattr(wrong_output, "MOST_BYTES", 128 << 10)
    got = (expected := counting(shape)).copy()
    got.reshape(-1)[first] = -1
    kept = fault(got, expected).output.arrays
    part = tuple(slice(start, start + side) for start, side in zip(kept["start"], kept["got"].shape, strict=True))
    assert np.array_equal(kept["got"], got[part]) and np.array_equal(kept["expected"], expected[part])
    assert kept["wrong"].sum() == 1 and tuple(kept["shape"]) == shape
    assert 32 << 10 < sum(array.nbytes for array in kept.values()) < 128 << 10


def test_the_map_shows_the_two_longest_axes_or_one_in_lines():
    assert error_map(marked((2, 3), at[1, 2])) == "shape=2x3 block=1x1 000 009"
    assert error_map(marked((3, 2, 4), at[0, 0, 3])) == "shape=3x2x4 block=1x2x1 0005 0000 0000"
    assert error_map(marked(34, at[33])) == f"shape=34 block=1 {'0' * 32} 09"
    assert error_map(marked((1600, 3200), at[-1, -1])).split()[1:] == [
        "block=100x100",
        *["0" * 32] * 15,
        "0" * 31 + "1",
    ]
