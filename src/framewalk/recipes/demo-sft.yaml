# The demo's first stage: nano-sft on demonstrations of which half stop short.
extends: nano-sft
threads: 1 # on a busy machine, a second thread makes the first wait for it at every operation
steps: 2300
checkpoint_every: 1200
demonstrations: {stop_short: 0.5}
validation: {levels: 64, every: 600}
