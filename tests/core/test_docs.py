import re

import pytest
from support import ROOT


@pytest.mark.parametrize("page", ["README.md", "docs/python.md", "docs/findings.md"])
def test_the_samples_run(page):
    samples = re.findall(r"```python\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)
    assert samples
    exec("".join(samples), {})
