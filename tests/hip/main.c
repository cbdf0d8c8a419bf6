// Makes a program of the sample's sources.
#include <stdio.h>

int sample_answer(void);

int main(void) {
  printf("answer %d\n", sample_answer());
  return 0;
}
