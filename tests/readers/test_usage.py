import pytest

from ctxlab.readers.answers import read_answer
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


@pytest.mark.parametrize(
    ("own_key", "upstream", "cost"), [(False, 20, 1), (True, 20, 21), (True, None, None)]
)
def test_with_the_users_own_provider_key_a_routers_cost_is_its_fee_and_the_providers_charge(
    own_key, upstream, cost
):
    usage = {"cost": 1, "is_byok": own_key, "cost_details": {"upstream_inference_cost": upstream}}
    choice = {"message": {"content": "yes"}, "finish_reason": "stop"}
    assert read_answer("chat", {"choices": [choice], "usage": usage}).cost == cost


def test_messages_totals_gain_the_steps_that_they_leave_out():
    own = {"input_tokens": 10, "cache_read_input_tokens": 0, "output_tokens": 2}
    compaction = {"input_tokens": 100, "cache_read_input_tokens": 5000, "output_tokens": 30}
    advice = {"type": "advisor_message", "input_tokens": 700, "output_tokens": 4}
    steps = [compaction | {"type": "compaction"}, advice, own | {"type": "message"}]
    assert list(messages_usage(own | {"iterations": steps}).values())[:3] == [5810, 5000, 36]
