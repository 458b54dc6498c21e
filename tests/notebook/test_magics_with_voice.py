"""The magics serve a VoiceAgent as they do an AsyncAgent."""

VOICE = """
gates = Gates()
voice = VoiceAgent("demo", tools=[gates.tool])
"""


def test_the_magics_prompt_list_cancel_and_reset_a_voice_agent(kernel):
    kernel.run(VOICE)
    kernel.run('%%agent --agent voice -o turn\nwork key="a"')
    (task_id,) = kernel.value("list(voice.tasks)")
    assert task_id in kernel.run("%agent tasks").printed
    kernel.run(f"%agent cancel {task_id}")
    assert kernel.value("turn.tasks[0].status") == "cancelled"
    kernel.run("%agent --agent voice reset")
    assert kernel.value("voice._driver.agent.messages") == []
    kernel.run("gates.finish('a')\nawait voice.stop()")
