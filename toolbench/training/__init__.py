"""One LoRA trainer, for continued pre-training, fine-tuning and distillation."""
