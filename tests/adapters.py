def change_from_base(folder):
    """The most that a saved adapter, loaded with plain peft, moves a logit."""
    import torch
    from peft import AutoPeftModelForCausalLM

    policy, tokens = AutoPeftModelForCausalLM.from_pretrained(folder), torch.arange(2, 30)[None]
    with policy.disable_adapter():
        base = policy(tokens).logits
    return (policy(tokens).logits - base).abs().max().item()
