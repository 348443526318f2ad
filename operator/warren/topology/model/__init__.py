"""What the engine talks about: a broker's objects, the steps that change them, and what resources want of them."""
