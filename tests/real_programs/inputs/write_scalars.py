from tensorboard.summary import Writer

writer = Writer("logs")
for step in range(1, 100):
    writer.add_scalar("loss", 1 / step, step)
writer.close()
