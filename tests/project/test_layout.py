from kernels import ROOT


def folders(parent, pattern):
    return {path.parent.name for path in (ROOT / parent).glob(f"*/{pattern}")}


def test_the_tests_have_the_folders_of_the_package():
    assert folders("tests", "test_*.py") == folders("nbtools", "__init__.py") | {"browser", "project"}
