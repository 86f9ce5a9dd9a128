"""What a trained run or a study found, in one form: enough to redraw every figure."""
