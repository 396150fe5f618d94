# First: eval "$(aclnn env)"
CFLAGS += -O2 -g -Wall -Wextra -I$(ASCEND_HOME_PATH)/include
TOOLKIT := -L$(ASCEND_HOME_PATH)/lib64 -lnnopbase -lascendcl

run: main
	aclnn run --trace trace.jsonl -- ./main

check: libmy_softsign.so
	aclnn check --spec spec.toml --cases reference.py --library ./libmy_softsign.so

libmy_softsign.so: my_softsign.c my_softsign.h
	$(CC) $(CFLAGS) -shared -fPIC $< -o $@ $(TOOLKIT)

main: main.c libmy_softsign.so
	$(CC) $(CFLAGS) $< -o $@ -L. -lmy_softsign -Wl,-rpath,'$$ORIGIN' $(TOOLKIT)

.PHONY: run check
