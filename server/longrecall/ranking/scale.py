"""Puts any model's cosines on one scale, so that one set of weights serves all models."""

from typing import NamedTuple, Self

import numpy as np

from longrecall_embeddings import Encoder, Vectors

_SMALL_TALK = [
    "Thanks, that's really kind of you!",
    "Wow, that sounds amazing. How did it go?",
    "I've been pretty busy lately, but things are good.",
    "That's a great idea, I'll give it a try.",
    "Hey, good to hear from you! What's new?",
    "Can you help me with this?",
    "Sure, here are a few steps you can follow.",
    "I'm not sure what to do next.",
    "Congratulations! I'm so proud of you.",
    "Your support means a lot to me.",
    "Let me know if you need anything else.",
    "I love spending time on it, it makes me happy.",
    "I'm sorry to hear that. It must be hard.",
    "Yes, I agree. That is really important.",
    "It's been tough, but I'm staying positive and I won't give up.",
    "Family and friends are what matters most.",
    "It was such a great experience, I had so much fun.",
    "I feel the same way, it helps me relax.",
    "I am working on something and want to get it right.",
    "I can't wait to see how it turns out.",
]
_QUESTIONS = [
    "When does the parcel arrive?",
    "Where do I keep the spare key?",
    "What does my brother repair?",
    "What does the function return?",
    "Who came to the party?",
    "How many tickets did I order?",
    "Which languages do I speak?",
    "Why was the road closed?",
    "What size are my shoes?",
    "Did the team win?",
    "How long does the contract run?",
    "What did you suggest for the fence?",
    "Which film did I enjoy?",
    "What is the name of the hotel?",
    "How do I reset the clock?",
    "What are my plans for the attic?",
]
_ANSWERS = {
    "Which car do I drive?": "We finally bought a used Honda, a blue hatchback.",
    "What is my daughter studying?": "Nora began her chemistry degree in Leeds this autumn.",
    "How do I bake the bread?": "Give the loaf forty minutes in a very hot oven.",
    "Why did the deployment fail?": "The release broke because a database migration timed out.",
    "What did the doctor say about my knee?": "The scan shows a torn ligament, so no running.",
    "How much is my rent?": "The landlord wants 950 a month for the flat.",
    "Which instrument am I learning?": "My cello lessons are going slowly, but I enjoy them.",
    "Where did we go on holiday?": "Our two weeks in Portugal were sunny and far too short.",
}


class Scale(NamedTuple):
    small_talk: Vectors
    """The direction that all chat shares, whatever it is about."""
    asking: Vectors
    """What all queries share, in a model that marks them with a prefix."""
    unrelated: float
    answering: float
    """The usual products of an aimed query with an unrelated passage, and with its answer."""
    apart: float
    """The usual cosine of two unrelated passages."""

    @classmethod
    def measure(cls, encoder: Encoder) -> Self:
        small_talk = encoder.encode_passages(_SMALL_TALK).mean(axis=0)
        small_talk /= np.linalg.norm(small_talk)
        asking = np.zeros_like(small_talk)
        if encoder.card.query_prefix:
            asking = np.mean([encoder.encode_query(each) for each in _QUESTIONS], axis=0)
        unmeasured = cls(small_talk, asking, 0, 0, 0)
        questions = np.array([unmeasured.aim(encoder.encode_query(each)) for each in _ANSWERS])
        answers = encoder.encode_passages(list(_ANSWERS.values()))
        products = questions @ answers.T
        others = ~np.eye(len(answers), dtype=bool)
        return unmeasured._replace(
            unrelated=float(products[others].mean()),
            answering=float(products.diagonal().mean()),
            apart=float((answers @ answers.T)[others].mean()),
        )

    def aim(self, vector: Vectors) -> Vectors:
        """A query's vector less its small talk, which would favour passages that say nothing."""
        vector = vector - self.asking
        aimed: Vectors = vector - self.small_talk * (vector @ self.small_talk)
        return aimed

    def meaning(self, products: Vectors) -> Vectors:
        """About 0 for an unrelated passage, and 1 for an answer in other words."""
        return (products - self.unrelated) / max(self.answering - self.unrelated, 1e-3)

    def likeness(self, cosines: Vectors) -> Vectors:
        """About 0 for two unrelated passages, and 1 for equal ones."""
        return (cosines - self.apart) / max(1 - self.apart, 1e-3)
