/* The facts that tie the files of a pkkeep folder together. */
#pragma once

#define PK_FACT_FILE "file"           /* decimal: its number */
#define PK_FACT_FOLLOWS "follows"     /* decimal: that of the file with the run's part before it */
#define PK_FACT_CONTINUES "continues" /* "1": the run had not ended */
