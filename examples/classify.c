// Runs the digit classifier from C: example-classify-c models/mlp.onnx
#include <stdio.h>
#include <stdlib.h>

#include <weft/weft.h>

static void check(weft_status status) {
  if (status != WEFT_OK) {
    fprintf(stderr, "error %d: %s\n", (int)status, weft_last_error());
    exit(EXIT_FAILURE);  // NOLINT(concurrency-mt-unsafe): there is one thread
  }
}

int main(int argc, char** argv) {
  weft_model* model = NULL;
  weft_session* session = NULL;
  const weft_session_options options = {.size = sizeof options, .threads = 1};
  check(weft_model_load(argc > 1 ? argv[1] : "models/mlp.onnx", NULL, &model));
  check(weft_session_prepare(model, &options, &session));

  float pixels[16] = {0.0F, 0.7F, 0.7F, 0.0F,  //
                      0.2F, 0.5F, 0.4F, 0.3F,  //
                      0.2F, 0.4F, 0.4F, 0.3F,  //
                      0.0F, 0.7F, 0.7F, 0.0F};
  int64_t shape[] = {1, 16};
  const DLTensor input = {
      .data = pixels, .device = {kDLCPU, 0}, .ndim = 2, .dtype = {kDLFloat, 32, 1}, .shape = shape};
  DLManagedTensor* outputs[2];  // The logits and the probabilities.
  check(weft_session_run_allocating(session, &input, 1, outputs, 2));

  const DLTensor* probabilities = &outputs[1]->dl_tensor;
  const float* of = probabilities->data;
  int best = 0;
  for (int digit = 1; digit < probabilities->shape[1]; ++digit) {
    best = of[digit] > of[best] ? digit : best;
  }
  printf("digit %d, with probability %.3f\n", best, of[best]);

  outputs[0]->deleter(outputs[0]);
  outputs[1]->deleter(outputs[1]);
  weft_session_free(session);
  weft_model_free(model);
  return EXIT_SUCCESS;
}
