/* An MPI program whose ranks exchange data ten times a second until they are killed. */
#include <mpi.h>
#include <stdio.h>
#include <unistd.h>

enum { VALUES = 8192 };

int main(int argc, char **argv)
{
    static double values[VALUES], sums[VALUES];
    int rank, size;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    for (long step = 0;; step++) {
        MPI_Allreduce(values, sums, VALUES, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
        if (step == 0) {
            printf("rank %d pid %d ready among %d\n", rank, (int)getpid(), size);
            fflush(stdout);
        }
        usleep(100000);
    }
}
