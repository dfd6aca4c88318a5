"""Random programs give exactly NumPy's results."""

import pytest
from random_programs import check_seed


@pytest.mark.parametrize("seed", range(150))
def test_random_program_matches_numpy(seed):
    check_seed(seed)
