from lmlab.recipes.report.verdict import verdict


def comparison(*intervals, seeds=1):
    rows = [
        {
            "tokenizer": name,
            "model": "gpt2",
            "epochs": 1,
            "tokenizer_stats": {"bytes_per_token": ord(name)},
            "test": {"reference_perplexity": 50 + sum(interval) / 2, "nll": 9},
            "difference": sum(interval) / 2,
            "difference_interval": interval,
            "baselines": {"ngram": {"nll": 8 if name == "c" else 10}},
        }
        for name, interval in zip("abc", intervals, strict=False)
    ]
    return {"rows": rows, "units": 12, "grouped": False, "seeds": seeds, "match": "flops", "budget": 2e13}


def test_a_clear_winner():
    finding, limits = verdict(comparison([2, 8], [0, 0]))
    assert finding == (
        "b is best at 20 TFLOP of training each, with a reference perplexity of 50.00. "
        "The next, a, is 10.0% higher (95% interval: 4.0% to 16.0%)."
    )
    assert "12 documents, which is few" in limits
    assert "one seed" in limits


def test_too_close_to_call_and_a_count_model_that_wins():
    finding, choice, count, limits = verdict(comparison([0, 0], [-1, 3], [5, 9], seeds=3))
    assert finding.startswith("Too close to call between a and b")
    assert finding.endswith("clearly ahead of c.")
    assert choice.startswith("If you must choose, b needs the fewest tokens")
    assert count.startswith(
        "The count model wins over GPT-2 on the same tokens for c. GPT-2 gains with a larger budget"
    )
    assert "3 seeds" in limits
