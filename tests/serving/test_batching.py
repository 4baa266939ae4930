import random
import threading
from contextlib import closing, contextmanager

import pytest
import torch
import transformers
from peft import PeftModel
from transformers import AutoModelForCausalLM

from negotiation.llm.engines.local.batching import Engine, Generation, Sampling
from negotiation.llm.engines.local.model import PackedModel

GREEDY = Sampling(temperature=0, top_logprobs=3)
END = 1


class WatchedModel(PackedModel):
    """Records each pass, and can hold the engine inside one."""

    def __init__(self, *arguments):
        super().__init__(*arguments)
        self.passes = []
        self.entered, self.gate = threading.Event(), threading.Event()
        self.gate.set()

    def forward(self, chunks):
        self.entered.set()
        self.gate.wait()
        self.passes.append(chunks)
        return super().forward(chunks)

    @property
    def computed_tokens(self):
        return sum(len(chunk.tokens) for chunks in self.passes for chunk in chunks)


class Bench:
    def __init__(self, folder, adapters=(), max_batch=8, cache_tokens=4096, memory_for_tokens=10**6):
        self.model = WatchedModel(AutoModelForCausalLM.from_pretrained(folder), set(adapters))
        self.engine = Engine(self.model, max_batch, cache_tokens, memory_for_tokens * self.model.bytes_a_token)

    @contextmanager
    def paused(self):
        """What is submitted inside arrives at one moment. The pause itself computes one token."""
        self.model.gate.clear()
        self.model.entered.clear()
        self.engine.submit(ask([0], 1))
        assert self.model.entered.wait(60)
        try:
            yield
        finally:
            self.model.gate.set()

    def together(self, generations):
        with self.paused():
            futures = [self.engine.submit(generation) for generation in generations]
        return [future.result(60) for future in futures]

    def alone(self, generation):
        return self.engine.submit(generation).result(60)


@pytest.fixture
def start(tiny_model):
    started = []

    def start(folder=tiny_model, **options):
        started.append(Bench(folder, **options))
        return started[-1]

    yield start
    for bench in started:
        bench.engine.close()


def tokens(length, seed=0):
    return random.Random(seed).choices(range(2, 300), k=length)


def ask(prompt, max_tokens=8, **options):
    return Generation(prompt, max_tokens, **{"end_tokens": frozenset(), "sampling": GREEDY, **options})


def assert_matches_plain(model, result):
    sample = result.samples[0]
    prompt = torch.tensor([sample.generation.prompt])
    plain = model.generate(
        input_ids=prompt,
        attention_mask=torch.ones_like(prompt),
        do_sample=False,
        max_new_tokens=sample.generation.max_tokens,
        eos_token_id=[],
        pad_token_id=0,
        output_logits=True,
        return_dict_in_generate=True,
    )
    assert sample.tokens == plain.sequences[0].tolist()
    for drawn, logits in zip(sample.drawn, plain.logits, strict=True):
        values, places = logits[0].log_softmax(0).topk(3)
        assert drawn.logprob == pytest.approx(values[0].item(), abs=1e-3)
        assert dict(drawn.alternatives) == pytest.approx(
            dict(zip(places.tolist(), values.tolist(), strict=True)), abs=1e-3
        )


@pytest.mark.parametrize(("max_batch", "cache_tokens"), [(8, 4096), (3, 100), (8, 0)])
def test_batched_and_cached_output_is_that_of_plain_generation(start, plain_model, max_batch, cache_tokens):
    bench = start(max_batch=max_batch, cache_tokens=cache_tokens)
    lengths = [(0, 3), (1, 12), (40, 1), (5, 9), (190, 14), (17, 2), (1300, 4), (3, 20), (0, 6)]
    first = bench.together(ask(tokens(60) + tokens(extra, extra), new) for extra, new in lengths)
    later = bench.together(ask(result.samples[0].tokens + tokens(4), 3) for result in first)

    for result in first + later:
        assert_matches_plain(plain_model, result)
    assert max(map(len, bench.model.passes)) <= max_batch
    assert any(result.cached_tokens for result in later) == (cache_tokens > 0)


SMALL = {"vocab_size": 300, "hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 4}
GROUPED = {**SMALL, "intermediate_size": 64, "num_key_value_heads": 2, "initializer_range": 0.2}


@pytest.mark.parametrize(
    ("architecture", "options"),
    [
        ("gpt2", {**SMALL, "initializer_range": 0.2, "scale_attn_by_inverse_layer_idx": True}),
        ("gpt_neox", {**SMALL, "intermediate_size": 64, "initializer_range": 0.2}),
        ("qwen2", GROUPED),
        ("qwen3", {**GROUPED, "head_dim": 16}),
        ("mistral", {**GROUPED, "sliding_window": 48}),
    ],
)
@pytest.mark.filterwarnings("ignore:fan_in_fan_out")
def test_other_architectures_and_their_adapters(start, make_adapter, tmp_path, architecture, options):
    torch.manual_seed(0)
    plain = AutoModelForCausalLM.from_config(transformers.AutoConfig.for_model(architecture, **options)).eval()
    plain.save_pretrained(tmp_path)
    adapter = make_adapter(base=tmp_path)

    base, tuned, longer = start(tmp_path, adapters=[adapter]).together(
        [ask(tokens(30)), ask(tokens(20), adapter=adapter), ask(tokens(40))]
    )

    assert_matches_plain(plain, base)
    assert_matches_plain(plain, longer)
    assert_matches_plain(PeftModel.from_pretrained(plain, adapter), tuned)


def test_a_burst_computes_its_shared_prefix_once(start):
    bench = start(max_batch=16)
    results = bench.together(ask([*tokens(200), 10 + index, 3, 4], 1) for index in range(11))

    assert sorted(result.cached_tokens for result in results) == [0] + [200] * 10
    assert bench.model.computed_tokens == 1 + 200 + 11 * 3
    assert [len(chunks) for chunks in bench.model.passes] == [1, 1, 10]


def test_the_next_turn_reuses_the_reply_too(start):
    bench = start()
    turn = bench.alone(ask(tokens(50), 10)).samples[0].tokens
    assert bench.alone(ask(turn + tokens(5))).cached_tokens == len(turn) - 1


def test_samples_share_their_prompt_even_without_a_cache(start):
    bench = start(max_batch=2, cache_tokens=0)
    result = bench.alone(ask(tokens(100), 3, n=5))

    assert bench.model.computed_tokens == 100 + 5 * 2
    assert [sample.output for sample in result.samples] == [result.samples[0].output] * 5


def test_long_sequences_run_fewer_at_once(start):
    bench = start(max_batch=2)
    bench.together([ask(tokens(2100), 2), ask(tokens(10, 1), 2)])
    assert max(map(len, bench.model.passes)) == 1


def test_a_sample_depends_on_its_seed_and_index_alone(start):
    def outputs(result):
        return [tuple(sample.output) for sample in result.samples]

    def sampled(seed, n):
        return ask(tokens(30), 12, sampling=Sampling(1.0, 0.9), seed=seed, n=n)

    alone = outputs(start(max_batch=1, cache_tokens=0).alone(sampled(7, 4)))
    other, crowded, fewer, unseeded, again = start().together(
        [sampled(8, 4), sampled(7, 4), sampled(7, 2), sampled(None, 1), sampled(None, 1)]
    )

    assert outputs(crowded) == alone
    assert outputs(fewer) == alone[:2]
    assert len({*alone, *outputs(other), *outputs(unseeded), *outputs(again)}) == 10


def test_adapters_in_one_batch_equal_plain_peft_and_share_no_states(start, tiny_model, plain_model, adapters):
    bench = start(adapters=adapters)
    used = [adapters[1], None, adapters[0]]
    first = bench.together(ask(tokens(50), adapter=adapter) for adapter in used)
    second = bench.together(ask(tokens(50) + tokens(n, 1), adapter=adapter) for n in (3, 9) for adapter in used)

    assert [result.cached_tokens for result in first] == [0, 0, 0]
    assert all(result.cached_tokens >= 50 for result in second)
    assert len({tuple(result.samples[0].output) for result in first}) == 3
    plain = {a: PeftModel.from_pretrained(AutoModelForCausalLM.from_pretrained(tiny_model), a) for a in adapters}
    for result in first + second:
        assert_matches_plain(plain.get(result.samples[0].generation.adapter, plain_model), result)


def test_an_end_token_stops_a_sample(start):
    bench = start()
    free = bench.alone(ask(tokens(20))).samples[0]
    ended = bench.alone(ask(tokens(20), end_tokens=frozenset({free.output[3]}))).samples[0]

    assert (free.finish_reason, ended.finish_reason) == ("length", "stop")
    assert ended.output == free.output[: free.output.index(free.output[3]) + 1]


def test_a_choice_runs_the_model_only_where_choices_part(start, plain_model):
    bench = start()
    choices = [[5, 6, 7, 8, 9], [5, 6, 20, 8, 9], [5, 6, 30]]
    sample = bench.alone(ask(tokens(20), choices=choices)).samples[0]

    expected = plain_model(torch.tensor([[*tokens(20), 5, 6]])).logits[0, -1, [7, 20, 30]].log_softmax(0)
    assert sample.output == choices[expected.argmax()]
    assert sum(drawn.logprob for drawn in sample.drawn) == pytest.approx(expected.max().item(), abs=1e-3)
    assert sample.finish_reason == "stop"
    assert bench.alone(ask(tokens(20), choices=[[5, 6]])).samples[0].output == [5, 6]
    assert len(bench.model.passes) == 1


def test_a_choice_may_be_the_start_of_another(start):
    choices = [[5], [5, 6, 7], [8, 9, 10], [8, 9, 11]]
    generation = ask(tokens(20), choices=choices, end_tokens=frozenset({END}), sampling=Sampling(50), n=60, seed=0)
    outputs = {tuple(sample.output) for sample in start().alone(generation).samples}
    assert outputs == {(5, END), (5, 6, 7), (8, 9, 10), (8, 9, 11)}


def test_cancelled_requests_are_dropped(start):
    bench = start(max_batch=1)
    seen = []

    def leave_after_three(output):
        seen.append(output)
        return len(output) == 3 and not running.cancel()

    with bench.paused():
        running = bench.engine.submit(ask(tokens(10), 1000, should_stop=leave_after_three))
        bench.engine.submit(ask(tokens(500, 1))).cancel()
    bench.alone(ask(tokens(5, 2), 1))

    assert len(seen) == 3
    assert bench.model.computed_tokens == 1 + 12 + 5


def test_failing_requests_leave_their_neighbours_and_successors_alone(start, plain_model, make_adapter):
    broken = make_adapter(fill=float("nan"))
    bench = start(adapters=[broken])
    failures = [
        (FloatingPointError, ask(tokens(90), adapter=broken)),
        (IndexError, ask([5, 10**6])),
        (ZeroDivisionError, ask(tokens(9, 1), should_stop=lambda _: 1 / 0)),
    ]
    with bench.paused():
        failing = [(kind, bench.engine.submit(generation)) for kind, generation in failures]
        neighbours = [bench.engine.submit(ask(tokens(length, length))) for length in (70, 20, 10)]

    for kind, future in failing:
        assert isinstance(future.exception(60), kind)
    for future in neighbours:
        assert_matches_plain(plain_model, future.result(60))


def test_closing_cancels_what_is_under_way(tiny_model):
    bench = Bench(tiny_model)
    with closing(bench.engine):
        future = bench.engine.submit(ask(tokens(5), 4000))
    assert future.cancelled()


def test_with_little_memory_it_runs_fewer_at_once_and_keeps_less(start):
    asked = [ask([first] * 100, 2) for first in range(1, 9)]
    roomy, cramped = start(), start(memory_for_tokens=4 * 512)
    written = [[each.samples[0].output for each in bench.together(asked)] for bench in (roomy, cramped)]
    assert written[0] == written[1]
    assert [max(map(len, bench.model.passes)) for bench in (roomy, cramped)] == [8, 2]
    assert cramped.model._states.nbytes <= 512 * cramped.model.bytes_a_token
    assert [bench.alone(asked[0]).cached_tokens for bench in (roomy, cramped)] == [99, 0]
