// libgomp's threads do not survive fork, and a child that waits for them hangs.
#pragma once

namespace fewatoms::detail {

/// Whether this is a forked child whose parent may have started OpenMP's threads, through any library.
bool may_have_lost_threads();

}  // namespace fewatoms::detail
