// Under the thread sanitizer Abseil's headers call this, which a library built without it lacks.
#include "absl/synchronization/mutex.h"

#ifdef ABSL_HAVE_THREAD_SANITIZER
void absl::Mutex::Dtor() {}
#endif
