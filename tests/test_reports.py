import re
from importlib import import_module

from pointpost.reports import build_gallery

# These take minutes on a cold cache. `pointpost gallery` runs them.
SLOW = ("polynomial", "eight_schools", "repeated_sampling")
STATEMENTS = {
    "coin": [f"<td>{8 / 11:.4f}</td>" * 2, "is at 0.750", f"θ = {13 / 18:.3f}"],
    "gaussian": ["averages 0.899"],
    "entropy": ["0.0808", "1 = 3 − 2", "it is 0.9183 bits", "−0.9183 bits"],
    "separation": ["The MLE of slope is infinite"],
}


def test_the_gallery_has_an_index_and_states_the_theory(tmp_path, monkeypatch):
    for name in SLOW:
        monkeypatch.setattr(import_module(f"pointpost.reports.{name}"), "build", lambda path: None)
    index = build_gallery(tmp_path).read_text(encoding="utf-8")
    assert set(re.findall(r'href="\./(.+?)\.html"', index)) == {*SLOW, *STATEMENTS}
    for name, phrases in STATEMENTS.items():
        page = (tmp_path / f"{name}.html").read_text(encoding="utf-8")
        assert [phrase for phrase in phrases if phrase not in page] == []
        assert not re.search(r"\bnan\b", page)
