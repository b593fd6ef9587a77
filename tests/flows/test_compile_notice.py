import pytest

from adjbai.core.compiled import notice as compile_notice
from tests.support import PLUG_IN, scripted_study


@pytest.mark.verify
def test_a_run_says_once_that_its_workers_are_compiling(run_study, tmp_path, capsys, monkeypatch):
    monkeypatch.setattr(compile_notice, "_is_told", False)
    study = scripted_study(tmp_path, [100, 200], batches=1, pause=2.5)
    # The pause stands in for the compiler, since these workers may have every kernel already.
    plug_in = PLUG_IN.replace("time.sleep(self.pause)", "with noticed_if_long(): time.sleep(self.pause)")
    (tmp_path / "plug.py").write_text(f"from adjbai.core.compiled.notice import noticed_if_long\n{plug_in}")
    run_study(study)
    assert capsys.readouterr().err.count(compile_notice.NOTICE) == 1
