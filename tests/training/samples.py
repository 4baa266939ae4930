"""Small dialogues and pairs, and the plain way to score them."""

import torch
from datasets import Dataset
from peft import LoraConfig, get_peft_model
from transformers import AutoModelForCausalLM, AutoTokenizer
from trl import DPOConfig, DPOTrainer

INSTRUCTIONS = {"role": "user", "content": "You are the buyer and the seller asks a price for this item."}


def said(text):
    return [{"role": "assistant", "content": text}]


def prompt(turns, price=120):
    messages = [INSTRUCTIONS]
    for turn in range(turns):
        messages += [*said(f"Would you take ${price + turn}?"), {"role": "user", "content": f"I can do {200 - turn}."}]
    return messages


def pair(turns, chosen, rejected):
    return {"state_id": f"s{turns}", "prompt": prompt(turns), "chosen": said(chosen), "rejected": said(rejected)}


# Five states of unequal size. The last one's pairs do not share their chosen reply, and one of them comes twice.
PAIRS = [
    pair(0, "[ask] Would you take $90?", "[agree] Deal."),
    *(
        pair(1, "[counter] I can do $130.", f"[counter] I can do ${price}, it is a deal.")
        for price in (9, 170, 180, 1999)
    ),
    pair(2, "[agree] It is a deal.", "[ask] Is it new?"),
    pair(2, "[agree] It is a deal.", "[walk] No."),
    pair(3, "[agree] I can do that.", "[walk] No."),
    pair(9, "[a] Best.", "[b] Middling one."),
    pair(9, "[b] Middling one.", "[c] The worst of all three."),
    pair(9, "[b] Middling one.", "[c] The worst of all three."),
]


def dialogue(turns, price):
    return [
        {"prompt": prompt(turn, price), "completion": said(f"[offer] Would you take ${price + turn}?")}
        for turn in range(turns)
    ]


def save_adapter(base, folder):
    """A LoRA folder whose policy differs from its base, with dropout that training must turn off."""
    torch.manual_seed(1)
    config = LoraConfig(r=4, target_modules="all-linear", lora_dropout=0.3, task_type="CAUSAL_LM")
    model = get_peft_model(AutoModelForCausalLM.from_pretrained(base), config)
    for name, weight in model.named_parameters():
        if "lora_B" in name:
            torch.nn.init.normal_(weight, std=0.05)
    model.save_pretrained(folder)
    AutoTokenizer.from_pretrained(base).save_pretrained(folder)
    return folder


def plain_token_log_probs(model, tokenizer, messages, reply):
    """One example, one sequence, no mask."""
    start = len(tokenizer.apply_chat_template(messages, add_generation_prompt=True)["input_ids"])
    ids = torch.tensor(tokenizer.apply_chat_template(messages + reply)["input_ids"])
    log_probs = model(input_ids=ids[None]).logits[0, start - 1 : -1].log_softmax(-1)
    return log_probs.gather(1, ids[start:, None])[:, 0]


def dpo_config(folder, **changes):
    return DPOConfig(str(folder), use_cpu=True, bf16=False, gradient_checkpointing=False, report_to="none", **changes)


def stock_loss(model, tokenizer, pairs, folder, **arguments):
    """TRL's untouched trainer on the rows as they are stored, and a function that gives its loss over all of them."""
    rows = Dataset.from_list(pairs)
    trainer = DPOTrainer(model, args=dpo_config(folder), train_dataset=rows, processing_class=tokenizer, **arguments)
    batch = trainer.data_collator(list(trainer.train_dataset))
    return lambda: trainer.compute_loss(trainer.model, batch), trainer


def gradients(model, loss):
    return torch.cat([part.flatten() for part in torch.autograd.grad(loss, trainable(model))])


def trainable(model):
    return [weight for weight in model.parameters() if weight.requires_grad]


def relative_error(found, expected):
    return ((found - expected).norm() / expected.norm()).item()
