"""`score`: a model's videos by the verifier, by VR-Bench's protocol or by a reward."""
