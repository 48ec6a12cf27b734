# Lines, each a block of $lines with the columns x, y, and the low and high edge of its band.
plot for [i = 1:lines * bands] $lines index (i - 1) using 1:3:4 with filledcurves \
        fillcolor rgb colour[i] fillstyle transparent solid 0.18 noborder, \
     for [i = 1:lines] $lines index (i - 1) using 1:2 with lines \
        linecolor rgb colour[i] dashtype dashes(dash[i]) linewidth thickness[i], \
     for [i = 1:lines * dots] $lines index (i - 1) using 1:2 with points \
        linecolor rgb colour[i] pointtype 7 pointsize 0.6
