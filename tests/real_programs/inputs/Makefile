TARGETS := $(shell seq 1000)

all: $(TARGETS)

$(TARGETS):
	python pieces.py
