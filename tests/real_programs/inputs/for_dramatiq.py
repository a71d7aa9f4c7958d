import dramatiq
import pieces

submit = dramatiq.actor(pieces.mark).send
