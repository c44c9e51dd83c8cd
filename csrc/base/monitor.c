#include "base/monitor.h"
#include <omp.h>

static const double SECONDS_BETWEEN_REPORTS = 0.1;

void af_monitor_init(af_monitor *monitor, af_observer *observer, void *context) {
    *monitor = (af_monitor){.observer = observer,
                            .context = context,
                            .owner = pthread_self(),
                            .next_report = omp_get_wtime() + SECONDS_BETWEEN_REPORTS};
}

void af_monitor_expect(af_monitor *monitor, size_t total) {
    monitor->total = total;
    monitor->done = 0;
}

bool af_monitor_advance(af_monitor *monitor, size_t units, af_error *err) {
    if (units) monitor->done += units;
    if (pthread_equal(pthread_self(), monitor->owner) && !monitor->cancelled &&
        omp_get_wtime() >= monitor->next_report) {
        double fraction = monitor->total ? (double)monitor->done / (double)monitor->total : 0;
        monitor->cancelled = !monitor->observer(monitor->context, fraction);
        monitor->next_report = omp_get_wtime() + SECONDS_BETWEEN_REPORTS;
    }
    return !monitor->cancelled || af_fail(err, "interrupted");
}
