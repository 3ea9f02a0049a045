# The looped nano on aimless legal walks, which no solver made. It stands for what Wan knows before it is fine-tuned:
# how things move, and not how to plan.
extends: nano-looped-sft
steps: 2200
demonstrations: {routes: aimless}
sampler: {steps: 6, shift: 3} # a walk must be chosen among many, which takes more steps than a route does
optimizer: {learning_rate: 6.0e-3}
