# giant-N is N copies of one object with 0.8 MB of debug data, which is quick to build.
$(BUILD)/tests/bench/giant/%.o: tests/bench/giant/%.c tests/bench/giant/giant.h
	@mkdir -p $(@D)
	$(call step,CC) $(CC) $(TARGET_FLAGS) -O1 -g -c -o $@ $<

$(BUILD)/targets/giant-40 $(BUILD)/targets/giant-400: $(BUILD)/targets/giant-%: \
		$(BUILD)/tests/bench/giant/main.o $(BUILD)/tests/bench/giant/part.o
	@mkdir -p $(@D)
	$(call step,LINK) $(CC) -pthread -o $@ $< $$(yes $(lastword $^) | head -$*)

bench: $(BUILD)/targets/giant-40 $(BUILD)/targets/giant-400
