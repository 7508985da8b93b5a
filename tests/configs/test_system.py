import pytest

from lmlab.configs import system


@pytest.mark.parametrize(
    ("words", "line"),
    [
        (["lmlab", r"runs\a", "It's a & b", ""], r"""lmlab runs\a "It's a & b" """ + '""'),
        ([r"C:\my lab\lmlab", "a,b"], r'& "C:\my lab\lmlab" "a,b"'),
        (["lmlab", "$(date) isn’t 'run' here", "“a”"], "lmlab '$(date) isn’’t ''run'' here' '“a”'"),
    ],
)
def test_windows_gets_commands_for_powershell(monkeypatch, words, line):
    monkeypatch.setattr(system, "IS_WINDOWS", True)
    assert system.shell_command(words) == line


@pytest.mark.parametrize(("is_windows", "line"), [(True, '$env:A = "b c"'), (False, "export A='b c'")])
def test_each_shell_sets_a_variable_its_own_way(monkeypatch, is_windows, line):
    monkeypatch.setattr(system, "IS_WINDOWS", is_windows)
    assert system.shell_export("A", "b c") == line
