"""While the input tells the learner far less than it once did, the weights in use are held."""

from quatlearn._core.parts import Learnt, Matrix, Padded, Part, Vector
from quatlearn._core.simd import padded_zeros
from quatlearn.learners.base import Learner, copy_rows

STARVED = 30.0  # the loss of information at which the weights are held
REVIEW = 64  # samples between two reviews
CLEARLY_BETTER, AGREES, FAR_WORSE = 0.7, 1.3, 4.0  # the learner's loss over that of the held weights


class Hold(Part):
    learner: Learner
    weights: Learnt[Padded[Matrix]]  # those in use
    is_on: Learnt[bool]
    is_starved: Learnt[bool]
    best_information: Learnt[Vector]  # if negative, the mark to pass before there is anything to lose
    wins: Learnt[int]
    compared: Learnt[int]
    learner_loss: Learnt[float]
    held_loss: Learnt[float]

    def __init__(self, learner: Learner) -> None:
        self.learner, self.weights = learner, padded_zeros(*learner.weights.shape)
        self.best_information = padded_zeros(len(learner.gain))

    def begin(self) -> None:
        self.is_on, self.compared, self.learner_loss, self.held_loss = True, 0, 0.0, 0.0

    def compare(self, learner_loss: float, held_loss: float) -> None:
        self.compared += 1
        self.learner_loss += learner_loss
        self.held_loss += held_loss

    def review(self) -> bool:
        """Returns whether the learner has won, so that the present input is the new normal."""
        judged = self.is_on and self.compared >= REVIEW / 2
        if judged:
            self.wins = self.wins + 1 if self.learner_loss < CLEARLY_BETTER * self.held_loss else 0
        learner_wins = judged and self.wins >= 2  # once may be luck, in a million samples
        if learner_wins:
            self.wins = 0
        starved = False
        for slot in range(len(self.best_information)):
            information, best = 1 / self.learner.doubt[slot], self.best_information[slot]
            if information > abs(best) or (learner_wins and best > 0):
                self.best_information[slot] = information
            starved |= STARVED * information < self.best_information[slot]
        # Errors from before the input came back say nothing about the learner now, so the count starts anew.
        is_back = self.is_on and self.is_starved and not starved and not learner_wins
        if is_back or (starved and not self.is_on):
            self.begin()
        elif judged:
            agrees = self.learner_loss <= AGREES * self.held_loss
            if not self.learner.sheds_noise and self.learner_loss > FAR_WORSE * self.held_loss:
                copy_rows(self.weights, self.learner.weights)
            self.begin()
            self.is_on = starved or not agrees
        self.is_starved = starved
        return learner_wins
