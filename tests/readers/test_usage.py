import pytest

from ctxlab.readers.usage import chat_usage, messages_usage


def test_chat_completions_details_are_parts_of_the_totals():
    usage = {
        "prompt_tokens": 100,
        "completion_tokens": 30,
        "total_tokens": 130,
        "prompt_tokens_details": {"cached_tokens": 64},
        "completion_tokens_details": {"reasoning_tokens": 20},
    }
    assert list(chat_usage(usage).values()) == [100, 64, 30, 20, None]
    assert chat_usage(usage | {"total_tokens": 150})["output_tokens"] == 50


def test_a_compatible_servers_own_name_for_cached_tokens_is_read():
    assert chat_usage({"prompt_tokens": 9, "prompt_cache_hit_tokens": 4})["cached_tokens"] == 4


def test_messages_input_gains_what_the_cache_gave_and_took():
    usage = {
        "input_tokens": 10,
        "cache_read_input_tokens": 64,
        "cache_creation_input_tokens": 26,
        "output_tokens": 30,
        "output_tokens_details": {"thinking_tokens": 20},
    }
    assert list(messages_usage(usage).values()) == [100, 64, 30, 20, 26]


@pytest.mark.parametrize("read", [chat_usage, messages_usage])
@pytest.mark.parametrize("value", [0, None, "12", -1, True, [3]])
def test_an_unknown_count_is_none_and_never_zero(read, value):
    names = ("prompt_tokens", "completion_tokens", "input_tokens", "output_tokens")
    assert set(read(dict.fromkeys(names, value)).values()) == {None}
    assert set(read(value).values()) == {None}
