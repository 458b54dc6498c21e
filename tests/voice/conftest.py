import pytest
from voice_driver import run


@pytest.fixture
def make_voice():
    """Makes VoiceAgents, and stops them after the test."""
    from nbtools import VoiceAgent

    made = []

    def make(*args, **options):
        made.append(VoiceAgent(*args, **options))
        return made[-1]

    yield make
    for voice in made:
        run(voice.__aexit__())
